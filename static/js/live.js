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
    stream.onerror = refresh;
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

  const trouble = document.getElementById("trouble");
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const { status } = detail.xhr;
    if (status === 0) return;
    trouble.hidden = status < 400 || status === 422;
    for (const message of trouble.querySelectorAll("[data-when]")) {
      message.hidden = message.dataset.when !== (status === 401 ? "signed-out" : "failed");
    }
  });
  document.addEventListener("htmx:sendError", () => {
    trouble.hidden = false;
    for (const message of trouble.querySelectorAll("[data-when]")) message.hidden = message.dataset.when !== "failed";
  });
})();
