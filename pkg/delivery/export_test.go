package delivery

import "time"

func (o *Outbox) SetStartWindow(d time.Duration) { o.timing.start = d }

func (o *Outbox) SetStopGrace(d time.Duration) { o.timing.stopGrace = d }
