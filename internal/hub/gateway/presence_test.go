package gateway

import (
	"testing"

	"pennant.dev/pennant/internal/hub/enrolment"
)

func TestTheWaitAfterAStartCoversOnlyClustersThatHaveNotComeBack(t *testing.T) {
	graceOver := make(chan string, 2)
	p := newPresence[struct{}](0, func(cluster string) { graceOver <- cluster })
	var caller enrolment.Agent
	caller.Cluster = "came-and-went"
	_, detach := p.attach(t.Context(), caller, &struct{}{}, nil)
	detach()
	p.expect("opened-only-its-other-stream")
	for range 2 {
		cluster := <-graceOver
		if _, silent := p.Lookup(cluster); !silent {
			t.Errorf("%s is not silent after its own grace period", cluster)
		}
	}
	if _, silent := p.Lookup("absent"); silent {
		t.Error("an absent cluster is silent while the hub waits for agents")
	}
	p.endStartupGrace()
	if _, silent := p.Lookup("absent"); !silent {
		t.Error("an absent cluster is not silent after that wait")
	}
}
