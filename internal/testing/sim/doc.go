// Package sim plays random histories of commits, commands and crashes against the real decisions of
// internal/delivery, and checks that no wanted object is deleted, that nothing is falsely Ready,
// and that everything converges without a leak. Only I/O is modelled. Its tests run it; see
// docs/concepts/simulator.md.
//
//   - history.go makes up a history from a seed, out of the events of events.go and the turns of task.go.
//   - world.go holds git (git.go), the hub and the clusters, and ending.go brings them to rest.
//   - objects.go is the hub's API server. fleet.go, hub.go, planner.go and gateway.go are the hub's process.
//   - spoke.go is a cluster. agent.go is its agent, and released.go what differs in the first release's.
//   - truth.go follows what is really wanted, and invariants.go checks the world against that.
//   - moves.go and moveinvariants.go are a smaller world of their own, in which a scheduled Placement moves.
//   - coverage.go and faults.go show that the histories can find something, and shrink.go shortens one that has.
package sim
