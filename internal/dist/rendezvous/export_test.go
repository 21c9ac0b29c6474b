package rendezvous

// ListensAt is the address of the master's socket, on the master.
func (j *Job) ListensAt() string {
	if j.server == nil {
		return ""
	}
	return j.server.listeners[0].Addr().String()
}
