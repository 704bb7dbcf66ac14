package gateway

import (
	"crypto/tls"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"
)

func TestATurnEndsWithItsHandshakeOrItsTime(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	admitting := admittingListener{listener, make(chan struct{}, 1), time.Hour}
	admit := func() net.Conn {
		dialed, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer dialed.Close()
		conn, err := admitting.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	conn := admit()
	if len(admitting.turns) != 1 {
		t.Fatal("a connection has taken no turn")
	}
	if _, _, err := (endingTurns{credentials.NewTLS(&tls.Config{})}).ServerHandshake(conn); err == nil || len(admitting.turns) != 0 {
		t.Fatalf("after the handshake failed with %v, %d turns are taken", err, len(admitting.turns))
	}
	admitting.turn = time.Millisecond
	admit()
	admit() // It would block for ever if a connection without a handshake kept its turn.
}

func TestAPeerThatSendsNothingLosesItsTurn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var handshake sync.WaitGroup
	defer handshake.Wait()
	idle, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()
	admitting := admittingListener{listener, make(chan struct{}, 1), time.Hour}
	conn, err := admitting.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	handshake.Go(func() { _, _, _ = endingTurns{credentials.NewTLS(&tls.Config{})}.ServerHandshake(conn) })
	select {
	case admitting.turns <- struct{}{}:
	case <-time.After(time.Minute):
		t.Error("no other connection gets a turn")
	}
}
