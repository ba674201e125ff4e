package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/saltern/saltern/web/download"
)

// RowStream is embedded in a body to have one of its lists written row by row, so that
// a list of any length takes little memory. The body's own field must be empty, and not nil.
type RowStream struct {
	field string
	each  func(write func(row any) error) error
	// abort breaks the connection, as the status has been sent.
	abort func(error)
}

func (s RowStream) stream() RowStream { return s }

// Stream returns the RowStream that fills field.
func Stream(ctx context.Context, field string, each func(write func(row any) error) error) RowStream {
	return RowStream{field, each, func(err error) { download.Abort(ctx, loggerOf(ctx), err) }}
}

// File is the response that a download.File writes.
type File = huma.StreamResponse

// Send answers with a file, unless there is an error.
func Send(file download.File, err error) (*File, error) {
	return &File{Body: func(stream huma.Context) {
		_, w := humachi.Unwrap(stream)
		file.Send(stream.Context(), loggerOf(stream.Context()), w)
	}}, err
}

// formats is JSON as huma writes it, but for a body with a RowStream.
func formats() map[string]huma.Format {
	format := huma.DefaultJSONFormat
	format.Marshal = func(w io.Writer, body any) error {
		streamed, ok := body.(interface{ stream() RowStream })
		if !ok || streamed.stream().each == nil {
			return huma.DefaultJSONFormat.Marshal(w, body)
		}
		if err := streamed.stream().write(w, body); err != nil {
			streamed.stream().abort(err)
		}
		return nil
	}
	return map[string]huma.Format{"application/json": format, "json": format}
}

func (s RowStream) write(w io.Writer, body any) error {
	var frame, row bytes.Buffer
	if err := huma.DefaultJSONFormat.Marshal(&frame, body); err != nil {
		return err
	}
	// Inside a string the quotes would be escaped, so this can only be the field.
	opening := `"` + s.field + `":[`
	before, after, found := bytes.Cut(frame.Bytes(), []byte(opening+"]"))
	if !found {
		return fmt.Errorf("the body has no empty list %s", s.field)
	}
	// The writer keeps its first error, and returns it from every later call.
	out, encoder, separator := bufio.NewWriter(w), json.NewEncoder(&row), ""
	encoder.SetEscapeHTML(false)
	_, _ = out.WriteString(string(before) + opening)
	if err := s.each(func(value any) error {
		row.Reset()
		if err := encoder.Encode(value); err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		separator = ","
		_, err := out.Write(bytes.TrimSpace(row.Bytes()))
		return err
	}); err != nil {
		return err
	}
	_, _ = out.WriteString("]" + string(after))
	return out.Flush()
}

// loggerKey holds the logger for a failure that comes after the operation has returned.
type loggerKey struct{}

func (r *Router) passLogger(ctx huma.Context, next func(huma.Context)) {
	next(huma.WithValue(ctx, loggerKey{}, r.logger))
}

func loggerOf(ctx context.Context) *slog.Logger { return ctx.Value(loggerKey{}).(*slog.Logger) }
