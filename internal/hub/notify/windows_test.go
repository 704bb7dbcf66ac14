package notify_test

import (
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
)

func TestAWaitForAWindowIsNoNewsButABrokenOneIs(t *testing.T) {
	for _, story := range []string{
		"ready commit+clusters:a=WaitingForWindow+undelivered 72h clusters:a=Progressing Started",
		"ready stall:InvalidWindow 29s 1s Failed",
		"ready stall:WaitingForWindow 29s 1s Failed",
		"ready commit+clusters:a=WaitingForWindow/CrashLoopBackOff+undelivered 29s 1s Failed",
	} {
		newWorld(v1alpha1.NotifyWebhook, "Started Failed").play(t, story)
	}
}
