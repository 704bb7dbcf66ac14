package appliedbundle_test

import (
	"testing"

	"pennant.dev/pennant/internal/protocol/wire"
)

func TestAPartialStateLeavesTheOtherPlacementsAsTheyAre(t *testing.T) {
	a := newAgent(t)
	a.deliver("web", configMap("web", "1"))
	a.deliver("db", configMap("db", "1"))
	a.deliver("dns", configMap("dns", "1"))

	changed := &wire.Bundle{Namespace: a.ns, Placement: "web", Envelope: must(a.signer.Sign(a.statement("web", configMap("renamed", "1"))))}
	a.controller.ChangeDesired([]*wire.Bundle{changed}, []*wire.Bundle{{Namespace: a.ns, Placement: "dns"}, {Namespace: a.ns, Placement: "unknown"}})
	a.awaitPresent(configMap("renamed", "1"))
	a.awaitAbsent(configMap("web", ""))
	a.get(configMap("db", ""))
	a.get(configMap("dns", "")) // Absence deletes nothing.
}
