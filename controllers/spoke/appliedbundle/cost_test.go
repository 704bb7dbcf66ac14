package appliedbundle_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"pennant.dev/pennant/api/v1alpha1"
)

// settled delivers objects, and returns the writes that it took, less the
// status writes for the progress that only a slow machine reports.
func (a *agent) settled(placement string, objects ...string) []string {
	a.t.Helper()
	a.deliver(placement, objects...)
	a.awaitStatus(placement, v1alpha1.ReasonHealthy)
	_, all := a.takeRequests()
	status := "PATCH /apis/pennant.dev/v1alpha1/appliedbundles/" + a.ns + "." + placement + "/status"
	for range len(a.history(placement)) - 1 {
		if first := slices.Index(all, status); first >= 0 && slices.Contains(all[first+1:], status) {
			all = slices.Delete(all, first, first+1)
		}
	}
	return all
}

func TestOneChangeCostsFourWritesHoweverManyObjectsThereAre(t *testing.T) {
	a := newAgent(t)
	for _, size := range []int{1, 200} {
		placement, objects := fmt.Sprint("of-", size), make([]string, size)
		for i := range objects {
			objects[i] = configMap(fmt.Sprint(placement, "-", i), "first")
		}
		a.settled(placement, objects...)
		objects[0] = configMap(placement+"-0", "second")
		// The AppliedBundle, the object, the layers and the status.
		if writes := a.settled(placement, objects...); len(writes) != 4 {
			t.Errorf("one change among %d took %v", size, writes)
		}
	}
}

func TestLargeLayersCostOneMoreWriteForEachMiB(t *testing.T) {
	a := newAgent(t)
	objects := []string{configMap("small", "first")}
	for i := range 2 {
		noise := make([]byte, 600<<10)
		must(rand.Read(noise))
		objects = append(objects, configMap(fmt.Sprint("large-", i), base64.StdEncoding.EncodeToString(noise)))
	}
	a.settled("web", objects...)
	objects[0] = configMap("small", "second")
	if writes := a.settled("web", objects...); len(writes) != 5 {
		t.Errorf("one change beside 1.2 MiB took %v", writes)
	}
}

func TestAnIdleAgentWritesNothing(t *testing.T) {
	a := newAgent(t)
	a.settled("web", configMap("a", "1"), secret("token: x"))
	reports := len(a.history("web"))
	// The hub sends its state again on each connection. The span outlasts the delay of a progress report.
	for range 15 {
		a.send()
		time.Sleep(100 * time.Millisecond)
	}
	if _, writes := a.takeRequests(); len(writes) > 0 {
		t.Errorf("an idle agent wrote %v", writes)
	}
	equal(a, "the number of reports", len(a.history("web")), reports)
}
