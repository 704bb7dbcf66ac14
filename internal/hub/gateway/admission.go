package gateway

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
)

// At most maxHandshakes connections are in their TLS handshake at once. Without a limit, the handshakes of a whole
// fleet would share the CPU, and time out together. One that takes longer than handshakeTurn, or waits for its peer
// for peerPatience, goes on but no longer counts, so that idle peers do not fill the turns.
const (
	maxHandshakes = 256
	handshakeTurn = time.Second
	peerPatience  = 50 * time.Millisecond
)

// admittingListener leaves connections in the kernel's queue until it is their turn.
type admittingListener struct {
	net.Listener
	turns chan struct{}
	turn  time.Duration
}

func (l admittingListener) Accept() (net.Conn, error) {
	l.turns <- struct{}{}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.turns
		return nil, err
	}
	admitted := &admittedConn{Conn: conn}
	admitted.endTurn = sync.OnceFunc(func() {
		admitted.turnEnded.Store(true)
		<-l.turns
	})
	time.AfterFunc(l.turn, admitted.endTurn)
	return admitted, nil
}

type admittedConn struct {
	net.Conn
	endTurn   func()
	turnEnded atomic.Bool
}

func (c *admittedConn) Read(p []byte) (int, error) {
	if !c.turnEnded.Load() {
		defer time.AfterFunc(peerPatience, c.endTurn).Stop()
	}
	return c.Conn.Read(p)
}

// endingTurns ends a connection's turn when its handshake ends.
type endingTurns struct {
	credentials.TransportCredentials
}

func (c endingTurns) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if admitted, ok := conn.(*admittedConn); ok {
		defer admitted.endTurn()
	}
	return c.TransportCredentials.ServerHandshake(conn)
}
