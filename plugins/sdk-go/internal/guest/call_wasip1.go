package guest

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path"
	"runtime"
	"strings"
	"structs"
	_ "unsafe" // For go:linkname.
)

// scratch is the memory of the WASI adapter that `pintle build` adds.
var scratch struct {
	_      structs.HostLayout
	result span
	// What the call has printed and not yet logged.
	length uint32
	output [64 << 10]byte
}

//go:wasmimport wasi_snapshot_preview1 pintle_attach
func attach(scratch uint32, o observed, nanoseconds uint64)

//go:wasmimport pintle:operator/diagnostics@1.1.0 log
func hostLog(level uint32, message string)

// The contract's levels.
const (
	levelDebug = iota
	levelInfo
	levelWarn
	levelError
)

// isCalled is false while `pintle build` runs the initialisation, which has no host.
var isCalled bool

//go:linkname traceback runtime.traceback_cache
var traceback uint32

func prepareRuntime() {
	// As GOTRACEBACK=single. A library would otherwise trap on a fatal error, and its text would never
	// leave the adapter, which logs it on an exit.
	traceback = 1 << 2
	checkReseed()
	slog.SetDefault(slog.New(newHandler()))
	// SetDefault has taken this over, and the text of log.Fatal must be there for the adapter.
	log.SetOutput(os.Stderr)
}

// begin gives Go's clock and randomness those of the call. A call with no observed has neither.
func begin(o observed) observed {
	isCalled = true
	if o == 0 {
		attach(pin(&scratch), 0, 0)
		return 0
	}
	attach(pin(&scratch), o, observedNow(o)*1_000_000)
	reseed(o.seed())
	return o
}

// end must be deferred itself, to see a panic.
func (o observed) end() {
	cause := recover()
	flush()
	if cause != nil {
		hostLog(levelError, valid(fmt.Sprintf("panic: %v at %s", cause, places())))
		os.Exit(2)
	}
	if o != 0 {
		dropObserved(o)
	}
}

// places are the innermost frames of a panic, outside the runtime and this SDK.
func places() string {
	var places []string
	counters := make([]uintptr, 64)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	for more := true; more && len(places) < 5; {
		var frame runtime.Frame
		frame, more = frames.Next()
		isOurs := strings.HasPrefix(frame.Function, "pintle.dev/pintle") || strings.HasPrefix(frame.Function, "runtime.")
		if !isOurs && strings.HasSuffix(frame.File, ".go") {
			places = append(places, fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line))
		}
	}
	if len(places) == 0 {
		return "the SDK"
	}
	return strings.Join(places, ", from ")
}

func flush() {
	if scratch.length > 0 {
		hostLog(levelInfo, valid(strings.TrimSuffix(string(scratch.output[:scratch.length]), "\n")))
		scratch.length = 0
	}
}

// handler sends slog's records to the host's log, which has the time and the level itself.
type handler struct {
	attributes slog.Handler
	line       *strings.Builder
}

func newHandler() handler {
	line := new(strings.Builder)
	onlyAttributes := func(groups []string, attribute slog.Attr) slog.Attr {
		switch attribute.Key {
		case slog.TimeKey, slog.LevelKey, slog.MessageKey:
			if len(groups) == 0 {
				return slog.Attr{}
			}
		}
		return attribute
	}
	return handler{slog.NewTextHandler(line, &slog.HandlerOptions{ReplaceAttr: onlyAttributes}), line}
}

func (h handler) Enabled(context.Context, slog.Level) bool { return true }

func (h handler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return handler{h.attributes.WithAttrs(attributes), h.line}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.attributes.WithGroup(name), h.line}
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	h.line.Reset()
	if err := h.attributes.Handle(ctx, record); err != nil {
		return err
	}
	text := strings.TrimSpace(record.Message + " " + h.line.String())
	if !isCalled {
		_, err := fmt.Fprintln(os.Stderr, text)
		return err
	}
	flush()
	// slog's levels are four apart, and Info is 0.
	hostLog(uint32(min(max(record.Level+4, 0)/4, levelError)), valid(text))
	return nil
}
