package latency

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The rig is quiet when all its processes together use less than quietCPU in one
// quietWindow. The control planes' own timers fit within that.
const (
	quietWindow = 20 * time.Millisecond
	quietCPU    = 2 * time.Millisecond
	quietLimit  = 5 * time.Second
)

// awaitQuiet keeps the aftermath of one trial out of the next.
func awaitQuiet(t testing.TB) {
	pids := descendants(os.Getpid())
	if len(pids) == 0 {
		t.Fatal("cannot find the sandbox's processes: this benchmark needs Linux's /proc")
	}
	for deadline := time.Now().Add(quietLimit); time.Now().Before(deadline); {
		before := cpuTime(pids)
		time.Sleep(quietWindow)
		if used := cpuTime(pids) - before; used >= 0 && used < quietCPU {
			return
		}
	}
}

func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // The thread may have ended.
		for field := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(field); err == nil {
				all = append(append(all, child), descendants(child)...)
			}
		}
	}
	return all
}

// profiled are the programs whose CPU time is reported, each summed over its processes.
var profiled = []contestant{"pennant-hub", "pennant-agent", "kube-apiserver", "etcd"}

// meterCPU returns a function that gives the milliseconds used since.
func meterCPU() func() map[contestant]float64 {
	pids, before := map[contestant][]int{}, map[contestant]time.Duration{}
	for _, pid := range descendants(os.Getpid()) {
		if path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil {
			program := contestant(filepath.Base(path))
			pids[program] = append(pids[program], pid)
		}
	}
	for _, program := range profiled {
		before[program] = cpuTime(pids[program])
	}
	return func() map[contestant]float64 {
		used := map[contestant]float64{}
		for _, program := range profiled {
			used[program] = (cpuTime(pids[program]) - before[program]).Seconds() * 1000
		}
		return used
	}
}

// cpuTime leaves out the processes that have ended.
func cpuTime(pids []int) (sum time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		// The clock that clock_getcpuclockid returns. /proc counts in steps of 10 ms.
		if unix.ClockGettime(int32(^pid<<3|2), &used) == nil {
			sum += time.Duration(used.Nano())
		}
	}
	return sum
}

// residentMiB sums the processes' resident memory, their code included.
func residentMiB(t testing.TB, pids ...int) (sum float64) {
	t.Helper()
	for _, pid := range pids {
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		check(t, err)
		var size, resident int
		_, err = fmt.Sscan(string(statm), &size, &resident)
		check(t, err)
		sum += float64(resident*os.Getpagesize()) / (1 << 20)
	}
	return sum
}
