package engine

// UnknownKindError is the refusal of a kind that no poller has registered. It lists those that are.
type UnknownKindError string

func (e UnknownKindError) Error() string { return string(e) }
