package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// rowStream, embedded in a body, has one of its lists written row by row, so that
// a list of any length takes little memory. The body's own field must be empty, and not nil.
type rowStream struct {
	field string
	each  func(write func(row any) error) error
	// abort breaks the connection, as the status has been sent.
	abort func(error)
}

func (s rowStream) stream() rowStream { return s }

func (a *API) streamOf(ctx context.Context, field string, each func(write func(row any) error) error) rowStream {
	return rowStream{field, each, func(err error) { AbortDownload(ctx, a.console.Logger, err) }}
}

// formats is JSON as huma writes it, but for a body with a rowStream.
func formats() map[string]huma.Format {
	format := huma.DefaultJSONFormat
	format.Marshal = func(w io.Writer, body any) error {
		streamed, ok := body.(interface{ stream() rowStream })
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

func (s rowStream) write(w io.Writer, body any) error {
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

// AbortDownload breaks the connection, so that half a file cannot pass for a whole one. It does not return.
func AbortDownload(ctx context.Context, logger *slog.Logger, err error) {
	if ctx.Err() == nil {
		logger.Error("a download broke off", "error", err)
	}
	panic(http.ErrAbortHandler)
}
