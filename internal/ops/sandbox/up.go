package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pennant.dev/pennant/internal/ops/sandbox/assets"
	"pennant.dev/pennant/internal/ops/sandbox/process"
)

// Up starts a sandbox and returns when all of it is Ready. It keeps running until Down. If one with the same clusters
// runs in the folder already, Up only starts what was stopped in it.
func Up(ctx context.Context, options Options) (*Sandbox, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	if options.Exec {
		fmt.Fprintln(options.Progress, execWarning)
	}
	folder, err := folderAt(options.Dir)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(string(folder))
	madeFolder := errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, err
	}
	lock, err := folder.tryLock()
	if errors.Is(err, errLocked) {
		return resume(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	plan := launch{Folder: folder, OwnerPID: options.OwnerPID, Timeout: cmp.Or(options.Timeout, DefaultTimeout)}
	plan.HubAPIServerFlags, plan.SpokeAPIServerFlags = options.HubAPIServerFlags, options.SpokeAPIServerFlags
	plan.State = stateFile{Facts: Facts{Clusters: options.Clusters, HubReplicas: options.HubReplicas, Empty: options.Empty, Exec: options.Exec}, MadeFolder: madeFolder}
	if plan.State, err = folder.claim(plan.State, options.Progress); err != nil {
		return nil, err
	}
	if err := plan.findPrograms(ctx, options); err != nil {
		return nil, errors.Join(err, folder.erase(plan.State))
	}
	if err := plan.run(ctx, options, lock); err != nil {
		// Only the logs stay, and the state file that lets Up or Down remove them.
		return nil, errors.Join(err, removeAll(append(folder.runtimeEntries(options.Clusters), folder.Repo())))
	}
	return Open(options.Dir)
}

func resume(ctx context.Context, options Options) (*Sandbox, error) {
	running, err := Open(options.Dir)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(running.Clusters, options.Clusters) || running.HubReplicas != options.HubReplicas || running.Empty != options.Empty || running.Exec != options.Exec {
		return nil, fmt.Errorf("a different sandbox runs in %s (--clusters=%s --empty=%t --exec=%t --hub-replicas=%d); end it with 'pennant sandbox down' first",
			options.Dir, strings.Join(running.Clusters, ","), running.Empty, running.Exec, running.HubReplicas)
	}
	fmt.Fprintf(options.Progress, "The sandbox in %s is already up\n", options.Dir)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, DefaultTimeout))
	defer cancel()
	for _, name := range append(running.HubPrograms(), running.Clusters...) {
		if err := running.Start(ctx, name); err != nil {
			return nil, err
		}
	}
	return running, nil
}

// launch is what Up hands to the supervisor, on its standard input. The lock and a pipe for reports follow as files.
type launch struct {
	Folder       Folder
	State        stateFile
	OwnerPID     int
	Timeout      time.Duration
	Assets       assets.Paths
	HubProgram   string
	AgentProgram string

	HubAPIServerFlags   []string
	SpokeAPIServerFlags map[string][]string
}

const lockFD, reportsFD = 3, 4

// report is one message from a starting supervisor. Exactly one field is set.
type report struct {
	Progress string
	Failure  string
	Ready    bool
}

func (l *launch) findPrograms(ctx context.Context, options Options) (err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on PATH; install it")
	}
	if l.HubProgram, err = findBeside(options.Pennant, "pennant-hub"); err != nil {
		return err
	}
	if l.AgentProgram, err = findBeside(options.Pennant, "pennant-agent"); err != nil {
		return err
	}
	l.Assets, err = assets.Find(ctx, options.Progress, assets.All()...)
	return err
}

func findBeside(pennant, name string) (string, error) {
	for _, candidate := range []string{filepath.Join(filepath.Dir(pennant), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is neither beside %s nor on PATH; 'make build' writes all three programs to bin/", name, pennant)
}

// run starts the supervisor and relays its reports. After an error, the supervisor and its children are gone.
func (l *launch) run(ctx context.Context, options Options, lock *os.File) error {
	supervisor, reports, err := l.startSupervisor(options.Pennant, lock)
	if err != nil {
		return err
	}
	defer reports.Close()
	keepRunning := context.AfterFunc(ctx, func() { _ = supervisor.Process.Signal(syscall.SIGTERM) })
	defer keepRunning()

	last := relay(reports, options.Progress)
	if last.Ready && keepRunning() {
		go func() { _ = supervisor.Wait() }()
		return nil
	}
	err = supervisor.Wait()
	switch log := l.Folder.Log(supervisorLog); {
	case ctx.Err() != nil:
		return fmt.Errorf("the sandbox was not started: %w", context.Cause(ctx))
	case last.Failure != "":
		return errors.New(last.Failure)
	default:
		return fmt.Errorf("the sandbox's supervisor ended unexpectedly (%w). The end of %s:\n%s", err, log, process.Tail(log))
	}
}

func (l *launch) startSupervisor(pennant string, lock *os.File) (*exec.Cmd, *os.File, error) {
	input, err := json.Marshal(l)
	if err != nil {
		return nil, nil, err
	}
	if err := os.Mkdir(l.Folder.Logs(), 0o700); err != nil {
		return nil, nil, err
	}
	log, err := os.Create(l.Folder.Log(supervisorLog))
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer reporter.Close()

	cmd := exec.Command(pennant, "sandbox", SuperviseCommand)
	cmd.Dir = string(l.Folder)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), log, log
	cmd.ExtraFiles = []*os.File{lock, reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		reports.Close()
		return nil, nil, fmt.Errorf("start the sandbox's supervisor: %w", err)
	}
	return cmd, reports, nil
}

// relay shows progress, and returns the final report, which is empty if the supervisor died without one.
func relay(reports io.Reader, progress io.Writer) report {
	for decoder := json.NewDecoder(reports); ; {
		var next report
		if err := decoder.Decode(&next); err != nil || next.Progress == "" {
			return next
		}
		fmt.Fprintln(progress, next.Progress)
	}
}
