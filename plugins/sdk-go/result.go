package pintle

import (
	"errors"
	"fmt"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"pintle.dev/pintle/internal/contract"
)

// Result is how a reconcile ended. The zero Result goes only with an error, so that an early
// `return pintle.Result{}, nil` fails where it would otherwise have every child deleted.
type Result struct {
	outcome *contract.Outcome
	givesUp bool
}

// Complete says that the call has asked for all that should exist. The host then deletes the children
// that it has left out, and withdraws such contributions. No other result prunes.
func Complete() Result {
	return Result{outcome: &contract.Outcome{Ending: contract.Complete}}
}

// Waiting says that not all is known yet. A change to something that was read, or
// [Call.RequeueAfter], brings the next call.
func Waiting(format string, arguments ...any) Result {
	return Result{outcome: &contract.Outcome{Ending: contract.Waiting, Message: fmt.Sprintf(format, arguments...)}}
}

// Paused leaves the parent alone. The host adds nothing of its own, and keeps what it has added.
func Paused() Result {
	return Result{outcome: &contract.Outcome{Ending: contract.Paused}}
}

// GiveUp leaves the parent to another operator. The host takes its marks and finalizers off, and
// deletes nothing. The call must have asked for nothing but status and Events.
func GiveUp() Result {
	return Result{outcome: Paused().outcome, givesUp: true}
}

// TerminalError marks an error that no retry will mend, such as a mistake in the spec. Name the field
// and the fix. It is nil if err is.
func TerminalError(err error) error {
	if err == nil {
		return nil
	}
	return terminalError{err}
}

type terminalError struct{ error }

func (e terminalError) Unwrap() error { return e.error }

func (c *Call) conclude(result Result, err error) contract.Outcome {
	_, isTerminal := errors.AsType[terminalError](err)
	switch {
	case isTerminal:
		return contract.Outcome{Ending: contract.Invalid, Message: strings.Join(messages(err), "; ")}
	case errors.Is(err, ErrPending):
		return contract.Outcome{Ending: contract.Waiting, Message: err.Error()}
	case err != nil:
		return contract.Outcome{Ending: contract.Failed, Message: strings.Join(messages(err), "; ")}
	case result.outcome == nil:
		return contract.Outcome{Ending: contract.Failed, Message: "the plugin returned an empty Result and no error; return pintle.Complete() or pintle.Waiting"}
	case result.givesUp:
		c.desired.GiveUp()
	}
	return *result.outcome
}

// messages takes apart what errors.Join and field.ErrorList.ToAggregate have put together.
func messages(err error) (all []string) {
	switch err := err.(type) {
	case nil:
		return nil
	case terminalError:
		return messages(err.error)
	case utilerrors.Aggregate:
		for _, part := range err.Errors() {
			all = append(all, messages(part)...)
		}
		return all
	}
	return strings.Split(err.Error(), "\n")
}
