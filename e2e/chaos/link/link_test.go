package link

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// greeter sends its name to each client, and hangs up.
func greeter(t *testing.T, name string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, name)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func linkTo(t *testing.T, backends ...string) *Link {
	l, err := New(func() []string { return backends })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func dial(t *testing.T, l *Link) net.Conn {
	conn, err := net.Dial("tcp", l.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if got, err := io.ReadAll(conn); string(got) != want || err != nil {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if got, err := io.ReadAll(conn); len(got) > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q, %v; want silence", got, err)
	}
}

func TestConnectionsTakeTurnsAndSkipADeadBackend(t *testing.T) {
	dead := linkTo(t)
	dead.Close()
	l := linkTo(t, greeter(t, "a"), dead.Address(), greeter(t, "b"))
	for _, want := range []string{"a", "b", "b", "a"} {
		expect(t, dial(t, l), want)
	}
}

func TestAStallDeliversLateOnceEveryStallIsHealed(t *testing.T) {
	l := linkTo(t, greeter(t, "a"))
	first, second := l.Stall(), l.Stall()
	conn := dial(t, l)
	first()
	expectSilence(t, conn)
	second()
	expect(t, conn, "a")
}

func TestACutEndsOldAndNewConnections(t *testing.T) {
	l := linkTo(t, greeter(t, "a"))
	healStall := l.Stall()
	old := dial(t, l)
	expectSilence(t, old)
	healCut := l.Cut()
	expect(t, old, "")
	healStall()
	expect(t, dial(t, l), "")
	healCut()
	expect(t, dial(t, l), "a")
}
