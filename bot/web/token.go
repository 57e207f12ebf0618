package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

var tokenShape = lazyre.New(`^[!-~]{26,512}$`)

// ReadToken returns the bearer token that a server keeps in path.
func ReadToken(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if !tokenShape.MatchString(token) {
		return "", fmt.Errorf("%s does not hold a token; delete it and restart `wilco serve`, which writes a new one", path)
	}
	return token, nil
}

func ensureToken(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = createToken(path)
	case err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0:
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep the terminal's token in a private file (%w); set WILCO_DATA_DIR to a folder that you own", err)
	}
	return ReadToken(path)
}

// createToken links a finished file into place, so that neither a crash nor a
// second server leaves half a token or replaces one in use.
func createToken(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".token-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err = os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
