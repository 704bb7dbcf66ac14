package memlimit

import "testing"

func TestALargerHeapKeepsASmallerShareOfGarbage(t *testing.T) {
	for live, want := range map[uint64]int{0: 70, 20 << 20: 70, 96 << 20: 50, 1 << 30: 35} {
		if got := gcPercent(live); got != want {
			t.Errorf("%d bytes are live: got %d%%, want %d%%", live, got, want)
		}
	}
}
