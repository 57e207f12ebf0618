package webchat

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/fakemodel"
)

func TestAnExpiredThreadLeavesTheListAndCanBeUsedAgain(t *testing.T) {
	w := start(t, fakemodel.Reply{Text: "Hello."})
	get := func(path string) string {
		request := st.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, w.BaseURL()+path, nil))(t)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(st.Must(os.ReadFile(w.tokenFile()))(t))))
		response := st.Must(http.DefaultClient.Do(request))(t)
		defer response.Body.Close()
		return string(st.Must(io.ReadAll(response.Body))(t))
	}
	list := func() string { return get("/api/threads") }
	inConsole := func() bool { return strings.Contains(get("/api/console/threads"), "pelican") }
	w.Run([]string{"ask", "--thread", "old", "pelican"}, "")
	eventually(t, "the console lists it", inConsole)
	st.Equal(t, strings.Contains(list(), "pelican"), true)
	w.RestartWith("retention: {threads: 1s}")
	eventually(t, "the list is empty", func() bool { return strings.Contains(list(), `"threads":[]`) && !inConsole() })

	w.RestartWith("")
	again := w.Run([]string{"ask", "--thread", "old", "heron"}, "").Output()
	if !strings.Contains(again, "starting afresh") || !strings.Contains(again, "Hello.") || !strings.Contains(list(), "heron") {
		t.Errorf("the terminal shows %q, and the list %s", again, list())
	}
}
