// Keeps #live in step with the server. The stream only says that something
// changed; the page is then fetched again and morphed.
(() => {
  const live = document.getElementById("live");
  if (!live || !window.htmx) return;
  // The pause between fetches grows while changes keep coming, and with a slow or failing server.
  const shortestPauseMs = 1000;
  const busyPauseMs = 5000;
  const longestPauseMs = 30_000;
  const pausePerFetchTime = 3;
  const idleRefreshMs = 60_000;

  // A page rendered in answer to a form has the form's address, which cannot be reloaded.
  history.replaceState(null, "", live.dataset.url + location.hash);

  const trouble = document.getElementById("trouble");
  const held = document.getElementById("held");
  let pauseMs = shortestPauseMs;
  let timer = setTimeout(endPause, pauseMs);
  let startedAt = 0;
  let inFlight = 0;
  let wanted = false;
  let urgent = false;
  let pressing = false;
  // A filter whose request failed is asked for again, or the list would not match what it says.
  let failedFilter = null;

  // What someone else has deleted stays on the screen if the user has typed into it. What they may no longer see does not.
  let hasTyped = false;
  live.addEventListener("input", ({ target }) => (hasTyped ||= target.form?.matches("[method=post]:not([data-selection])")));
  const isDeletedDraft = (xhr) => hasTyped && xhr.status === 404 && xhr.responseText.includes(`data-access="${live.dataset.access}"`);

  const isSending = () => document.body.hasAttribute("data-sending");
  const hasSelection = () => !getSelection().isCollapsed;
  const mustWait = () => isSending() || (!urgent && (pressing || hasSelection()));

  function refresh() {
    wanted = true;
    held.hidden = urgent || !hasSelection();
    if (timer || inFlight || document.hidden || !live.isConnected) return;
    if (mustWait()) {
      timer = setTimeout(endPause, shortestPauseMs);
    } else if (failedFilter?.isConnected) {
      htmx.trigger(failedFilter, "input");
    } else {
      wanted = false;
      htmx.trigger(live, "refresh");
    }
  }

  function endPause() {
    timer = null;
    if (wanted) refresh();
    else pauseMs = shortestPauseMs;
  }

  function refreshNow() {
    urgent = true;
    clearTimeout(timer);
    timer = null;
    refresh();
  }

  // A browser allows few connections to one server, so hidden tabs give theirs up.
  let stream = null;
  function connect() {
    stream?.close();
    if (document.hidden || !live.isConnected) return;
    stream = new EventSource(live.dataset.stream);
    stream.onmessage = refresh;
    // A change of access waits for nothing, and a refused stream may mean one.
    stream.addEventListener("access", ({ data }) => data !== live.dataset.access && refreshNow());
    stream.onerror = ({ target }) => (target.readyState === EventSource.CLOSED ? refreshNow() : refresh());
  }
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("saltern:resumed", connect);
  addEventListener("pagehide", () => stream?.close());
  addEventListener("pageshow", connect);
  addEventListener("online", refreshNow);
  setInterval(() => {
    if (stream?.readyState === EventSource.CLOSED) connect();
    refresh();
  }, idleRefreshMs);
  trouble.querySelector("button").addEventListener("click", refreshNow);

  // Nothing moves between the press and the release of a click.
  addEventListener("pointerdown", ({ button, target }) => (pressing = button === 0 && !target.closest("select")));
  for (const type of ["pointerup", "pointercancel", "blur", "contextmenu"]) addEventListener(type, () => (pressing = false));

  live.addEventListener("htmx:configRequest", (event) => {
    if (event.target === live) event.detail.path = location.pathname + location.search;
  });

  live.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
    const wasUrgent = urgent;
    inFlight++;
    startedAt = performance.now();
    xhr.addEventListener("loadend", () => {
      inFlight--;
      if (wasUrgent) urgent = false;
      pauseAfter(xhr.status === 0 || xhr.status >= 500);
    });
    xhr.addEventListener("load", () => conclude(requestConfig.elt, xhr.status, isDeletedDraft(xhr)));
    for (const type of ["error", "timeout"]) xhr.addEventListener(type, () => conclude(requestConfig.elt, 0));
  });

  function pauseAfter(failed) {
    const forSlowness = pausePerFetchTime * (performance.now() - startedAt);
    clearTimeout(timer);
    timer = setTimeout(endPause, urgent ? 0 : Math.min(Math.max(pauseMs, forSlowness), longestPauseMs));
    pauseMs = Math.min(pauseMs * 1.5, failed && !trouble.hidden ? longestPauseMs : busyPauseMs);
  }

  // The status is 0 if no answer came.
  function conclude(source, status, deleted) {
    const failed = status === 0 || status === 401 || status === 429 || status >= 500;
    if (source.matches("form[hx-get]")) failedFilter = failed ? source : null;
    if (status === 401) {
      stream?.close();
      document.dispatchEvent(new Event("saltern:ended"));
      return;
    }
    if (!failed && !trouble.hidden && stream?.readyState === EventSource.CLOSED) connect();
    wanted ||= failed;
    // A refusal of the page itself is shown in its place.
    const shown = status === 422 || (source === live && [403, 404].includes(status) && !deleted);
    trouble.hidden = status > 0 && (status < 400 || shown);
    const cause = status ? `Saltern answered with an error (${status}).` : "Saltern cannot be reached.";
    trouble.querySelector("strong").textContent = deleted ? "Someone has deleted this, so it cannot be saved." : cause;
  }

  live.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!detail.requestConfig.elt.isConnected) {
      // Another answer has removed what asked, and with it the rules for this swap. htmx would replace the page and lose its input.
      detail.shouldSwap = false;
      wanted = true;
    }
    if (detail.requestConfig.elt !== live) return;
    if ([403, 404].includes(detail.xhr.status) && !isDeletedDraft(detail.xhr)) {
      // A page that the user may no longer see gives way to the refusal, and comes back if they may again.
      live.querySelector("main").replaceChildren();
      detail.shouldSwap = detail.xhr.responseText.includes('id="live"');
      detail.isError = !detail.shouldSwap;
    } else if (detail.shouldSwap && mustWait()) {
      detail.shouldSwap = false;
      wanted = true;
    }
  });
})();
