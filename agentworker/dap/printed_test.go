package dap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wilco/wilco/internal/redact"
)

func TestCuttingOutputLeavesNoPartOfASecret(t *testing.T) {
	p := newPrinted(redact.New(map[string]string{"KEY": "first-half-second-half"}))
	fmt.Fprint(p, "first-half-second-half", strings.Repeat(".", maxOutput-len("second-half")))
	if got := p.take(); strings.Contains(got, "half") || !strings.Contains(got, "KEY]...") {
		t.Errorf("got %.80q", got)
	}
}
