package rig

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Peer is another engine's process, which stays up and answers each order that it is sent.
type Peer struct {
	*Process
	// Orders is its standard input, and Replies its standard output.
	Orders  io.Writer
	Replies io.ReadCloser
}

// LaunchPeer is Launch for a Peer, which must be closed.
func LaunchPeer(cmd *exec.Cmd, log string) (*Peer, error) {
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout = theirs
	process, err := Launch(cmd, log)
	if err := errors.Join(err, theirs.Close()); err != nil {
		return nil, errors.Join(err, replies.Close())
	}
	return &Peer{Process: process, Orders: orders, Replies: replies}, nil
}

// Close ends the process.
func (p *Peer) Close() error { return errors.Join(p.Stop(syscall.SIGTERM), p.Replies.Close()) }
