package mirror

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestReportsWaitOnlyForALargeBurstAndNotForLong(t *testing.T) {
	const ms = time.Millisecond
	web, other := client.ObjectKey{Namespace: "a", Name: "web"}, client.ObjectKey{Namespace: "b", Name: "web"}
	for name, c := range map[string]struct {
		envelopes    int
		apart, later time.Duration
		asks         client.ObjectKey
		want         time.Duration
	}{
		"no envelope":           {0, ms, 0, web, 0},
		"a small fleet":         {burstSize - 1, ms, 0, web, 0},
		"a burst":               {burstSize, ms, 50 * ms, web, burstGap - 50*ms},
		"another Placement":     {burstSize, ms, 0, other, 0},
		"a burst that is over":  {burstSize, ms, burstGap, web, 0},
		"a trickle":             {10 * burstSize, burstGap, 0, web, 0},
		"a burst near the most": {1000, maxBurstDelay / 1000, 0, web, maxBurstDelay / 1000},
		"a burst without end":   {2000, maxBurstDelay / 1000, 0, web, 0},
	} {
		var b bursts
		now := time.Unix(1e9, 0)
		for range c.envelopes {
			now = now.Add(c.apart)
			b.note(web, now)
		}
		if got := b.reportDelay(c.asks, now.Add(c.later)); got != c.want {
			t.Errorf("%s: reports wait %s, want %s", name, got, c.want)
		}
	}
}

func TestAPostponedReportIsTakenUpOnceWhenItIsDue(t *testing.T) {
	const apart = 100 * time.Millisecond
	for lasts, want := range map[time.Duration]time.Duration{time.Second: time.Second + burstGap, time.Minute: maxBurstDelay} {
		synctest.Test(t, func(t *testing.T) {
			var b bursts
			web, began, resumed := client.ObjectKey{Name: "web"}, time.Now(), make(chan string, 1000)
			resume := func(bundle client.ObjectKey) { resumed <- fmt.Sprint(bundle.Name, " after ", time.Since(began)) }
			for range burstSize {
				b.note(web, began)
			}
			for _, name := range []string{"web.a", "web.b"} {
				if !b.postpone(web, client.ObjectKey{Name: name}, resume) {
					t.Fatalf("%s does not wait", name)
				}
			}
			for time.Since(began) < lasts {
				time.Sleep(apart)
				b.note(web, time.Now())
			}
			for _, name := range []string{"web.a", "web.b"} {
				if got := <-resumed; got != fmt.Sprint(name, " after ", want) {
					t.Errorf("in a burst of %s it resumes %s, want %s after %s", lasts, got, name, want)
				}
			}
			if synctest.Wait(); b.postpone(web, client.ObjectKey{Name: "web.c"}, resume) || len(resumed)+len(b.postponed) > 0 {
				t.Errorf("after a burst of %s, %d more are resumed, and %v wait", lasts, len(resumed), b.postponed)
			}
		})
	}
}

func TestBurstsThatAreOverAreForgotten(t *testing.T) {
	var b bursts
	now := time.Unix(1e9, 0)
	b.note(client.ObjectKey{Name: "gone"}, now)
	b.note(client.ObjectKey{Name: "web"}, now.Add(burstGap))
	if len(b.byPlacement) != 1 {
		t.Errorf("it remembers %v", b.byPlacement)
	}
}
