package salt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/saltern/saltern/internal/prose"
)

// networkError explains a request that got no complete reply. Without a
// connection, no byte of it left this process.
func networkError(err error, address string, connected bool) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	failure := &Error{Kind: Unreachable, reached: connected, cause: err}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	timedOut := isNet && netErr.Timeout()
	switch {
	case badCertificate:
		failure.Kind = TLS
		failure.Message = fmt.Sprintf("The certificate of %s is not trusted (%v). Give its CA with --salt-ca-file, and use a name that the certificate lists.", address, err)
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		failure.Kind = TLS
		failure.Message = fmt.Sprintf("%s does not speak TLS. Set ssl_crt and ssl_key under rest_cherrypy on the master.", address)
	case errors.Is(err, context.Canceled):
		failure.Kind = Timeout
		failure.Message = "The request to Salt was cancelled."
	case timedOut && connected:
		failure.Kind = Timeout
		failure.Message = fmt.Sprintf("salt-api at %s did not answer in time. Check that salt-master is running and not overloaded.", address)
	case connected:
		// net/http quotes a malformed reply in its error, so that text stays out of the message.
		failure.Message = fmt.Sprintf("The connection to %s broke before the reply was complete. salt-api may be restarting, or a proxy may have closed it.", address)
	default:
		failure.Message = fmt.Sprintf("Cannot reach salt-api at %s (%v). Check the address and that salt-api is running.", address, err)
	}
	return failure
}

var errTooLarge = errors.New("the reply is too large")

// IsTooLarge reports whether a reply was dropped for exceeding Config.MaxReplyBytes.
func IsTooLarge(err error) bool {
	return errors.Is(err, errTooLarge)
}

// statusError explains a reply whose status is not a success. page is the text of its body.
func statusError(status int, page string) *Error {
	failure := &Error{Kind: HTTPStatus, Status: status, reached: !refusedBeforeRunning(status, page)}
	answer := fmt.Sprintf("salt-api answered HTTP %d", status)
	if page != "" {
		answer += " (" + page + ")"
	}
	switch {
	case status == http.StatusBadRequest && strings.Contains(page, "Client disabled"):
		failure.Kind = ClientDisabled
		failure.Message = "The master has switched off a client that this call needs. Set \"" + EnableClientsLine + "\" in its configuration, then restart salt-master and salt-api."
	case status == http.StatusTooManyRequests:
		failure.Kind = RateLimited
		failure.Message = answer + ". A proxy in front of it is limiting requests; raise that limit."
	case status >= 300 && status < 400:
		failure.Message = fmt.Sprintf("salt-api answered with a redirect (HTTP %d), which is never followed. Set the Salt URL to the final address.", status)
	case status == http.StatusNotFound:
		failure.Message = answer + ". Check that the Salt URL points at rest_cherrypy."
	case status >= 500:
		failure.Message = answer + ". Check that salt-master and salt-api are running, and read their logs."
	default:
		failure.Message = answer + "."
	}
	return failure
}

// refusedBeforeRunning reports whether a reply proves that Salt never started the call.
func refusedBeforeRunning(status int, page string) bool {
	switch status {
	case http.StatusBadRequest:
		return prose.ContainsAny(page, "Client disabled", "Invalid client specified", "Invalid JSON document", "Lowstates must be a list")
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusLengthRequired, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusTooManyRequests:
		return true
	}
	return false
}

var (
	pageParagraph = regexp.MustCompile(`(?is)<p>(.*?)</p>`)
	pageMarkup    = regexp.MustCompile(`(?is)<(style|script|title)\b.*?</(style|script|title)>|<[^>]*>`)
	echoedRequest = regexp.MustCompile(`\[?\{\\*["']`)
	// Session ids and Salt tokens are long runs of hex digits.
	tokenLike = regexp.MustCompile(`[0-9a-fA-F]{32,}`)
)

// pageText returns the start of an error page as plain text, without token in it.
func pageText(body []byte, token string) string {
	text := string(body)
	if reply, ok := decodeObject(body); ok {
		text = lastTracebackLine(reply.text("return"))
	} else if paragraph := pageParagraph.FindStringSubmatch(text); paragraph != nil {
		text = paragraph[1]
	}
	text = html.UnescapeString(pageMarkup.ReplaceAllString(text, " "))
	if token != "" {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	// A page that echoes the request would bring its arguments along.
	if start := echoedRequest.FindStringIndex(text); start != nil {
		text = text[:start[0]]
	}
	return quotable(text)
}

// lastTracebackLine reduces a Python traceback to the line that names the error.
func lastTracebackLine(text string) string {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "Traceback (most recent call last)") {
		return text[strings.LastIndexByte(text, '\n')+1:]
	}
	return text
}

// quotable makes one short line, without tokens, of what Salt said.
func quotable(text string) string {
	return prose.Shorten(prose.OneLine(tokenLike.ReplaceAllString(text, "[token]")), 200)
}
