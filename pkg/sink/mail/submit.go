package mail

import (
	"errors"
	"fmt"
	"net/textproto"
	"regexp"
	"strings"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/presstime/presstime/pkg/delivery"
)

// submit hands a message over, and returns the delivery's outcome. The library's own Send would
// give up on every recipient for the sake of one.
func submit(session *smtp.Client, message *gomail.Msg) error {
	from, fromErr := message.GetSender(false)
	recipients, toErr := message.GetRecipients()
	if err := errors.Join(fromErr, toErr); err != nil {
		return delivery.Refuse(err)
	}
	// An error goes to other sinks, in job.failed.
	describe := func(step string, reply error) error {
		return fmt.Errorf("%s: %s", step, withoutRecipients(reply.Error(), message))
	}
	outcome := func(step string, reply error) error {
		if refuses(reply) {
			return delivery.Refuse(describe(step, reply))
		}
		return describe(step, reply)
	}

	if err := session.Mail(from); err != nil {
		return outcome("MAIL FROM", err)
	}
	var refusals []error
	for _, to := range recipients {
		if err := session.Rcpt(to); refuses(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return outcome("RCPT TO", err) // nobody gets it yet, or the others would get it at each attempt
		}
	}
	if len(refusals) == len(recipients) {
		return outcome("RCPT TO", refusals[0])
	}
	data, err := session.Data()
	if err == nil {
		_, err = message.WriteTo(data)
	}
	if err != nil {
		return outcome("DATA", err)
	}
	err = data.Close()
	switch _, replied := errors.AsType[*textproto.Error](err); {
	case replied:
		return outcome("DATA", err)
	case err != nil:
		return errors.New("the server did not answer the end of the message, and may have accepted it; if it is slow, raise timeout")
	case len(refusals) > 0:
		return outcome(fmt.Sprintf("sent to only %d of %d recipients", len(recipients)-len(refusals), len(recipients)), refusals[0])
	}
	return nil
}

// refuses is true of a 5xx. One that asks for a login is about every message.
func refuses(err error) bool {
	const loginRequired = 530
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code/100 == 5 && reply.Code != loginRequired
}

// withoutRecipients also takes out the part before the @, which some servers quote alone.
func withoutRecipients(text string, message *gomail.Msg) string {
	for _, to := range message.GetTo() {
		local := to.Address[:strings.LastIndex(to.Address, "@")]
		text = regexp.MustCompile(`(?i)`+regexp.QuoteMeta(to.Address)+`|\b`+regexp.QuoteMeta(local)+`\b`).ReplaceAllLiteralString(text, "…")
	}
	return text
}
