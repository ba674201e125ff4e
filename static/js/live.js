// Keeps #live in step with the server. The stream only says that something
// changed; the page is then fetched again and morphed, so focus and scroll stay.
(() => {
  const live = document.getElementById("live");
  if (!live || !window.htmx) return;
  const quietMs = 700;
  const idleRefreshMs = 60_000;

  // A page rendered in answer to a form has the form's address, which cannot be reloaded.
  history.replaceState(null, "", live.dataset.url + location.hash);

  // What the user opened, ticked or typed is theirs, not the server's.
  Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) =>
    !(name === "open" || name === "checked" || name === "selected" ||
      (name === "value" && element.matches("input:not([type=hidden], [type=checkbox], [type=radio]), textarea")));
  // So is a text area's first text. data-keep marks what the server sends only once, such as a new token.
  const mayChange = (node) => !(node.matches?.("[data-keep]") || node.parentNode?.matches?.("textarea:not([readonly])"));
  Idiomorph.defaults.callbacks.beforeNodeMorphed = mayChange;
  Idiomorph.defaults.callbacks.beforeNodeRemoved = mayChange;

  let timer = null;
  let wanted = false;
  function refresh() {
    wanted = true;
    if (timer || document.hidden) return;
    timer = setTimeout(() => {
      timer = null;
      if (wanted) refresh();
    }, quietMs);
    if (!getSelection().isCollapsed) return;
    wanted = false;
    htmx.trigger(live, "refresh");
  }

  // A browser allows few connections to one server, so hidden tabs give theirs up.
  let stream = null;
  function connect() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource(live.dataset.stream);
    stream.onmessage = refresh;
    // A change of access waits for nothing, and a refused stream may mean one.
    stream.addEventListener("access", ({ data }) => data !== live.dataset.access && htmx.trigger(live, "refresh"));
    stream.onerror = ({ target }) => (target.readyState === EventSource.CLOSED ? htmx.trigger(live, "refresh") : refresh());
  }
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", () => stream?.close());
  addEventListener("pageshow", connect);
  setInterval(() => {
    if (stream?.readyState === EventSource.CLOSED) connect();
    refresh();
  }, idleRefreshMs);

  live.addEventListener("htmx:configRequest", (event) => {
    if (event.target === live) event.detail.path = location.pathname + location.search;
  });

  // A page that the user may no longer see gives way to the refusal, and comes back if they may again.
  live.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.requestConfig.elt !== live || ![403, 404].includes(detail.xhr.status)) return;
    live.querySelector("main").replaceChildren();
    detail.shouldSwap = detail.xhr.responseText.includes('id="live"');
    detail.isError = !detail.shouldSwap;
  });

  // Signing out or changing a password ends the cookie before the browser has the form's answer.
  const answerMs = 5000;
  let postedAt = -answerMs;
  document.addEventListener("submit", ({ target }) => {
    if (target.getAttribute("method") === "post") postedAt = performance.now();
  });

  function leave() {
    if (performance.now() - postedAt < answerMs) {
      setTimeout(() => htmx.trigger(live, "refresh"), answerMs);
      return;
    }
    document.body.replaceChildren();
    const { base } = document.body.dataset;
    const next = location.pathname.slice(base.length) + location.search;
    location.replace(`${base}/login?${new URLSearchParams({ ended: "yes", next })}`);
  }

  const trouble = document.getElementById("trouble");
  document.addEventListener("htmx:afterRequest", ({ detail: { xhr, failed } }) => {
    if (xhr.status === 401) leave();
    else if (xhr.status !== 0) trouble.hidden = !failed || xhr.status === 422;
  });
  document.addEventListener("htmx:sendError", () => (trouble.hidden = false));
})();
