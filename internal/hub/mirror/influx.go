package mirror

import (
	"sync"
	"time"
)

// maxInfluxPeriods bounds how long an Influx postpones anything, in grace periods.
const maxInfluxPeriods = 10

// LongestSilence returns how long after a replica's start or death an absent cluster may still count as connected. A
// dead replica's lease takes one grace period to lapse.
func LongestSilence(grace time.Duration) time.Duration { return (maxInfluxPeriods + 1) * grace }

// Influx follows agents that come back after a replica has stopped. A large fleet needs more than the grace period for
// that, so the clusters that are still absent are not marked offline while others keep arriving. The zero value is
// ready, and safe for concurrent use.
type Influx struct {
	mu                     sync.Mutex
	lastArrival, firstWait time.Time
}

// Arrived notes that an agent has come back.
func (f *Influx) Arrived(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastArrival = now
}

// Wait returns how long to wait before asking again, or zero if the absent clusters are offline. Call it once the
// grace period is over. The wait ends when no agent has come back for half a grace period, which by default is an
// agent's longest back-off, or after maxInfluxPeriods.
func (f *Influx) Wait(now time.Time, grace time.Duration) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.firstWait.IsZero() {
		f.firstWait = now
	}
	return max(min(f.lastArrival.Add(grace/2).Sub(now), f.firstWait.Add((maxInfluxPeriods-1)*grace).Sub(now)), 0)
}

// departures has an Influx for each replica whose clusters other replicas have claimed.
type departures struct {
	mu   sync.Mutex
	from map[string]*Influx
}

// maxDepartures keeps the names of replicas that are long gone from piling up.
const maxDepartures = 1000

func (d *departures) of(replica string) *Influx {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.from[replica] == nil {
		if d.from == nil || len(d.from) >= maxDepartures {
			d.from = map[string]*Influx{}
		}
		d.from[replica] = &Influx{}
	}
	return d.from[replica]
}
