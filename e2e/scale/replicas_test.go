package scale

import (
	"fmt"

	"pennant.dev/pennant/internal/ops/sandbox/process"
)

const replicaCount = 3

func replicaName(i int) string { return fmt.Sprint("replica-", i) }

// replicas starts two more beside the leader, gives each a third of the agents, and delivers a change.
func (t *trial) replicas() {
	if t.results.find(change, t.shape()) == nil {
		t.deliver(change, t.changeApps(1))
	}
	t.notePeak()
	lonePeak := t.peakRSS

	gateways, profiler := []string{t.gateway}, ""
	for i := 1; i < replicaCount; i++ {
		gateway, health := t.freeAddress(), t.freeAddress()
		profiler = t.freeAddress()
		t.followers = append(t.followers, t.startReplica(i, "--gateway-listen="+gateway, "--health-listen="+health,
			"--webhook-listen="+t.freeAddress(), "--pprof-listen="+profiler))
		t.awaitHealthy(health)
		gateways = append(gateways, gateway)
	}
	replicaOf, moving := map[string]string{}, []*agent{}
	for i, a := range t.agents {
		if replicaOf[a.address.Name] = replicaName(i % replicaCount); i%replicaCount != 0 {
			a.token.Gateway, moving = gateways[i%replicaCount], append(moving, a)
		}
	}
	t.connect(moving...)
	t.awaitConnected(func(cluster string) string { return replicaOf[cluster] })
	sinceStart := largestRSS(t.hub, t.followers)

	defer t.churn()()
	commit := t.changeApps(1)
	r := t.measure(replicas, func() { t.fleet.deliver(commit) })
	r.followerRSS = largestRSS(t.hub, t.followers)
	r.followerPeak, r.peakRSS = max(sinceStart, r.followerRSS), lonePeak
	t.record(r)
	t.saveHeap(profiler, t.profileName("follower"))
}

func largestRSS(h *hub, programs []*process.Process) (largest float64) {
	for _, program := range programs {
		_, rss := h.usageOf(program)
		largest = max(largest, rss)
	}
	return largest
}
