package web

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "saltern_http_request_duration_seconds", Help: "Time to answer a request."}, []string{"route", "status"}),
	}
	m.registry.MustRegister(m.requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// measure labels requests by route pattern, so that no minion id reaches the metrics.
func (m *metrics) measure(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started, recorder := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(recorder, r)
		// A handler that writes nothing has answered 200, or was left by its client.
		status := strconv.Itoa(cmp.Or(recorder.Status(), http.StatusOK))
		m.requests.WithLabelValues(chi.RouteContext(r.Context()).RoutePattern(), status).Observe(time.Since(started).Seconds())
	})
}

func (s *Server) showMetrics(read func(context.Context) prometheus.Collector) page.Handler {
	return func(r *page.Request) error {
		token := s.options.MetricsToken
		if token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			if !session.SignedIn(r.Context()) {
				return fault.New(fault.Unauthenticated, "unauthenticated", "Send the metrics token as a bearer token, or sign in as an admin.")
			}
			if err := r.Actor.Require(permit.EditSettings); err != nil {
				return err
			}
		}
		state := prometheus.NewRegistry()
		state.MustRegister(read(r.Context()))
		promhttp.HandlerFor(prometheus.Gatherers{s.metrics.registry, state}, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(r.Writer, r.Request)
		return nil
	}
}
