package sim

import (
	"math/rand/v2"
	"slices"
)

// history is all that is needed to play the same events again.
type history struct {
	setup
	steps []step
}

// step is an event or, if that is nil, a turn of one task. A step that is not possible does nothing,
// so any steps can be left out of a history.
type step struct {
	event event
	operands
	task, pauses int
}

func (w *world) take(s step) bool {
	switch {
	case w.violation != "":
		return false
	case s.event != nil:
		s.c %= clusterID(w.clusters)
		return s.event(w, s.operands)
	case !w.tasks[s.task].runnable():
		return false
	}
	w.run(w.tasks[s.task], s.pauses)
	return true
}

// The more often an event is in a list, the likelier it is.
var (
	// commonEdits are in every history.
	commonEdits = []event{moveObject, moveObject, moveObject, addObject, dropObject, changeObject}
	rareEdits   = []event{
		renameObject, addUnhealthyObject, addUnhealthyObject, dropPlacement, dropPlacement, renamePlacement, changeFleet, changeFleet,
		toggleBroken, toggleBroken, toggleFleetBroken, toggleFleetBroken, toggleProdOnly, relabelCluster, toggleClusterSuspended,
		toggleObserve, toggleOrphan, requireApproval, requireApproval, setStrategy, setDependency, revert, revert,
		editChecks,
		setPruneLimit,
	}
	firstSettings = []event{
		requireApproval, setStrategy, setStrategy, changeFleet, changeFleet, toggleProdOnly, toggleObserve, setDependency,
		createByHand, createByHand, useReleasedAgent, useReleasedAgent,
		editChecks,
		setPruneLimit, setPruneLimit,
	}
	commands  = []event{approve, approve, retry, rollBack, rollBack, rollBackWithOptions, toggleSuspended}
	accidents = []event{crashHub, crashAgent, crashAgent, toggleOnline, delayAgent, delayAgent, upgradeAgent}
)

// scheduler makes up a history as it plays it.
type scheduler struct {
	*rand.Rand
	w *world
	history
	// edits are few, so that they meet each other more than once.
	edits []event
	// slow has a bit for each task that gets no turn for now.
	slow uint64
}

// generate plays the history of a seed, up to the end.
func generate(seed uint64, plans *planCache, f fault) (history, *world) {
	s := &scheduler{Rand: rand.New(rand.NewPCG(seed, 0)), edits: slices.Clone(commonEdits)}
	s.setup = setup{clusters: 1 + s.IntN(3)/2, fleets: 1 + s.IntN(numFleets), slowWorkloads: s.oneIn(4)}
	s.steps = make([]step, 0, 128)
	s.w = newWorld(s.setup, plans, f)
	defer s.w.close()
	for range 6 {
		s.edits = append(s.edits, s.pick(rareEdits))
	}

	for range 2 + s.IntN(2) {
		s.try(addObject, s.operands())
	}
	for range s.IntN(4) {
		s.try(s.pick(firstSettings), s.operands())
	}
	s.try(push, operands{})
	s.try(settle, operands{})
	if s.try(approve, s.operands()) {
		s.try(settle, operands{})
	}
	windowEvents := s.windowEvents(seed)
	for range 2 + s.IntN(4) {
		windowEvents()
		if !s.oneIn(3) || !s.try(s.pick(commands), s.operands()) {
			s.commit()
		}
		s.runTasks()
	}
	s.w.finish()
	return s.history, s.w
}

func (s *scheduler) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *scheduler) pick(events []event) event { return events[s.IntN(len(events))] }

func (s *scheduler) operands() operands {
	return operands{
		p: placementID(s.IntN(numPlacements)), q: placementID(s.IntN(numPlacements)),
		o: objectID(s.IntN(numObjects)), n: objectID(s.IntN(numObjects)),
		c: clusterID(s.IntN(s.clusters)), choice: uint8(s.IntN(12)),
	}
}

func (s *scheduler) take(next step) bool {
	if !s.w.take(next) {
		return false
	}
	s.steps = append(s.steps, next)
	return true
}

// try looks for operands with which an event is possible, starting with the given ones.
func (s *scheduler) try(e event, x operands) bool {
	for range 16 {
		if s.take(step{event: e, operands: x}) {
			return true
		}
		x = s.operands()
	}
	return false
}

// commit pushes a few edits, which are often about the same Placement.
func (s *scheduler) commit() {
	x := s.operands()
	for range 1 + s.IntN(3) {
		if s.try(s.pick(s.edits), x) && !s.oneIn(3) {
			x = s.steps[len(s.steps)-1].operands
		} else {
			x = s.operands()
		}
	}
	s.take(step{event: push})
}

// runTasks gives turns to tasks at random, either a few or until the world is at rest. Some
// tasks get none, so that the others get far ahead of them.
func (s *scheduler) runTasks() {
	turns := 200
	if s.oneIn(3) {
		turns = s.IntN(24)
	}
	if s.oneIn(2) {
		s.slow = 0
	} else if s.oneIn(2) {
		s.slow = s.Uint64() & s.Uint64() & s.Uint64() &^ 1
	}
	runnable := make([]int, 0, 32)
	for waits := 0; turns > 0; turns-- {
		runnable = runnable[:0]
		for i, t := range s.w.tasks {
			if t.runnable() && s.slow&(1<<i) == 0 {
				runnable = append(runnable, i)
			}
		}
		if len(runnable) == 0 {
			if waits++; waits > 2 || !s.take(step{event: passTime}) {
				return
			}
			continue
		}
		next := step{task: runnable[s.IntN(len(runnable))], pauses: toTheEnd}
		if s.oneIn(3) {
			next.pauses = s.IntN(5)
		}
		s.take(next)
		if s.w.tasks[next.task].running() && s.oneIn(8) {
			s.slow |= 1 << next.task
		}
		if s.oneIn(50) {
			s.try(s.pick(accidents), s.operands())
		}
	}
}

// replay plays a history again, up to the end.
func (h history) replay(plans *planCache, f fault, tracing bool) *world {
	w := newWorld(h.setup, plans, f)
	defer w.close()
	w.tracing = tracing
	for _, s := range h.steps {
		w.take(s)
	}
	w.logf("THE END: everything is mended, approved and connected")
	w.finish()
	return w
}
