package tools

// NotStartedError means that an action has had no effect, so its call may be made again.
type NotStartedError struct{ Err error }

func (e NotStartedError) Error() string { return e.Err.Error() }

// LostError means that an action may have had its effect, and no result came back.
type LostError struct{ Why string }

func (e LostError) Error() string { return e.Why }
