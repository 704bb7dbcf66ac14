package appliedbundle_test

import (
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestARetiredKeyVouchesOnlyForWhatWasAccepted(t *testing.T) {
	a := newAgent(t)
	kept := configMap("kept", "1")
	a.deliver("web", kept)
	accepted := a.desired["web"]
	signer, verifier := newKeys()
	a.retired, a.verifier = a.verifier, verifier
	delete(a.desired, "web") // the hub is away
	a.restart()
	a.delete(kept)
	a.awaitPresent(kept)
	a.desired["web"] = accepted
	a.send()
	a.await("web", ready)

	a.offer(a.statement("web", configMap("new", "1")))
	a.await("web", refused, v1alpha1.ReasonBadSignature)
	a.absent(configMap("new", "1"))

	// The same statement under the new key is no replay.
	a.desired["web"] = must(signer.Resign(accepted, a.retired))
	a.send()
	equal(a, "the sequence", a.await("web", ready).Sequence, 1)
}
