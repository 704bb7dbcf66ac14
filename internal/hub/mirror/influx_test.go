package mirror

import (
	"testing"
	"time"
)

func TestAbsentClustersWaitOnlyWhileOthersComeBack(t *testing.T) {
	const grace = 30 * time.Second
	for name, c := range map[string]struct{ arrivingFor, offlineAfter time.Duration }{
		"none comes back":     {0, grace},
		"a small fleet":       {10 * time.Second, grace},
		"a large fleet":       {100 * time.Second, 115 * time.Second},
		"arrivals that go on": {time.Hour, 10 * grace},
	} {
		var influx Influx
		start, elapsed := time.Now(), time.Duration(0)
		for wait := grace; wait > 0; wait = influx.Wait(start.Add(elapsed), grace) {
			if elapsed += wait; c.arrivingFor > 0 {
				influx.Arrived(start.Add(min(elapsed, c.arrivingFor)))
			}
		}
		if elapsed != c.offlineAfter {
			t.Errorf("%s: the others are offline after %s, want %s", name, elapsed, c.offlineAfter)
		}
	}
}
