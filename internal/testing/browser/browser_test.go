package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	code := m.Run()
	Stop()
	os.Exit(code)
}

func serve(t *testing.T, policy, html string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, html)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// recorder keeps the errors that would fail a test.
type recorder struct {
	testing.TB
	errors *strings.Builder
}

func (r recorder) Errorf(format string, args ...any) { fmt.Fprintf(r.errors, format+"\n", args...) }

// Other tests count on this to find no fault in a page.
func TestErrorsInTheConsoleFailATestUnlessExpected(t *testing.T) {
	if _, err := Find(); err != nil {
		t.Skip(err)
	}
	var got strings.Builder
	t.Run("a faulty page", func(t *testing.T) {
		tab := NewTab(recorder{t, &got})
		tab.ExpectErrors("foreseen")
		tab.Go(serve(t, "style-src 'none'", `<p style="color: red">Text</p><script>console.error("foreseen"); console.error("logged"); throw "thrown"</script>`))
		tab.WaitText("p", "Text")
		// Closing the tab drops the messages that are still queued.
		heard := func() bool {
			tab.mu.Lock()
			defer tab.mu.Unlock()
			return len(tab.complaints) >= 3
		}
		for deadline := time.Now().Add(patience); !heard() && time.Now().Before(deadline); {
			time.Sleep(pollEvery)
		}
	})
	for words, want := range map[string]bool{"Content Security Policy": true, "logged": true, "thrown": true, "foreseen": false} {
		if strings.Contains(got.String(), words) != want {
			t.Errorf("%q is reported: %t, in:\n%s", words, !want, &got)
		}
	}
}

func TestTabsShareNoCookies(t *testing.T) {
	url := serve(t, "", `<form><input name="q" value="old"><button>Send</button></form>`)
	first, second := NewTab(t), NewTab(t)
	first.Go(url)
	Eval[any](first, `document.cookie = "user=first"`)
	second.Go(url)
	first.Type("input", "new")
	first.Follow("button", "Send")
	if got := first.URL() + " " + Eval[string](first, "document.cookie"); got != url+"/?q=new user=first" {
		t.Errorf("the first tab has the address and cookies %s", got)
	}
	if got := Eval[string](second, "document.cookie"); got != "" {
		t.Errorf("the second tab has the cookies %s", got)
	}
}

func TestWhiteSpaceCountsAlikeInThePageAndInTheWantedText(t *testing.T) {
	tab := NewTab(t)
	tab.Go(serve(t, "", "<pre>At Jan  1\nand later</pre>"))
	for text, want := range map[string]bool{"Jan  1": true, "Jan 1 and": true, "1\nand": true, "Jan1": false} {
		if got := Eval[bool](tab, script("return Boolean(find(selector, texts))", "pre", []string{text})); got != want {
			t.Errorf("%q is found: %t, want %t", text, got, want)
		}
	}
}
