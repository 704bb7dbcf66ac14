package appliedbundle_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// isolate hides the other tests' AppliedBundles. A cluster has one agent, which takes
// every record for its own, and would delete the layers of each that a test removes.
func (a *agent) isolate(r *http.Request) *http.Request {
	const label = "test.pennant.dev/agent"
	if !strings.HasSuffix(r.URL.Path, "/appliedbundles") {
		return r
	}
	r = r.Clone(r.Context())
	if r.Method == http.MethodGet {
		query := r.URL.Query()
		query.Set("labelSelector", label+"="+a.ns)
		r.URL.RawQuery = query.Encode()
		return r
	}
	record := must(runtime.Decode(unstructured.UnstructuredJSONScheme, must(io.ReadAll(r.Body)))).(*unstructured.Unstructured)
	record.SetLabels(map[string]string{label: a.ns})
	body := must(record.MarshalJSON())
	r.Body, r.ContentLength, r.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return r
}

func TestAgentsOfDifferentTestsLeaveEachOthersRecordsAlone(t *testing.T) {
	a, other := newAgent(t), newLoneAgent(t)
	other.deliver("theirs", configMap("a", "1"))
	a.restart()
	a.deliver("web", configMap("a", "1"))
	all, _ := a.takeRequests()
	for _, request := range all {
		if strings.Contains(request, other.ns+".") {
			t.Errorf("the agent made the request %s", request)
		}
	}
}
