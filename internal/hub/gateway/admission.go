package gateway

import (
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
)

// At most maxHandshakes connections are in their TLS handshake at once. Without a limit, the handshakes of a whole
// fleet would share the CPU, and time out together. One that takes longer than handshakeTurn goes on, but no longer counts.
const (
	maxHandshakes = 256
	handshakeTurn = time.Second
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
	endTurn := sync.OnceFunc(func() { <-l.turns })
	time.AfterFunc(l.turn, endTurn)
	return admittedConn{conn, endTurn}, nil
}

type admittedConn struct {
	net.Conn
	endTurn func()
}

// endingTurns ends a connection's turn when its handshake ends.
type endingTurns struct {
	credentials.TransportCredentials
}

func (c endingTurns) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if admitted, ok := conn.(admittedConn); ok {
		defer admitted.endTurn()
	}
	return c.TransportCredentials.ServerHandshake(conn)
}
