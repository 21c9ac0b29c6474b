package predict

// Waiting counts the calls that wait for their turn.
func (s *Server) Waiting() int { return len(s.calls) + len(s.callsWithRows) }
