// Small conveniences. Every page works without them.
(() => {
  // The server writes times in this zone.
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `saltern_zone=${zone}; path=${document.body.dataset.base}/; max-age=31536000; samesite=lax`;

  // A click that asks for a new tab follows the link, and leaves the side panel alone.
  const wantsNewTab = (event) => event.ctrlKey || event.metaKey || event.shiftKey;
  document.addEventListener("click", (event) => {
    if (wantsNewTab(event) && event.target.closest("a[data-opens]")) event.stopPropagation();
  }, true);

  // Focus moves into a side panel as it opens, and back to its row as it closes.
  let opener = null;
  document.addEventListener("htmx:afterSwap", ({ detail }) => {
    const source = detail.requestConfig?.elt;
    if (source?.matches("[data-opens]")) {
      opener = source;
      const panel = document.getElementById(source.dataset.opens);
      panel?.focus({ preventScroll: source.checkVisibility() });
      panel?.scrollTo(0, 0);
    } else if (source?.matches("[data-closes]")) {
      opener?.focus();
    }
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    const popup = document.querySelector("[data-popup][open]");
    if (popup) {
      popup.open = false;
      popup.querySelector("summary").focus();
    } else if (!event.target.matches("input, textarea, select")) {
      document.querySelector("[data-closes]")?.click();
    }
  });

  document.addEventListener("click", ({ target }) => {
    for (const popup of document.querySelectorAll("[data-popup][open]")) {
      if (!popup.contains(target)) popup.open = false;
    }
    target.closest("[data-dismiss]")?.closest("[role=alert]").toggleAttribute("hidden", true);
    const row = target.closest("tr[data-href]");
    if (row && !target.closest("a, button, input, label, summary, .pick") && getSelection().isCollapsed) {
      row.querySelector("a").click();
    }
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select")) return;
    event.preventDefault();
    document.getElementById("find")?.focus();
  });

  function fadeGoodNews() {
    const notice = document.querySelector(".toasts .tone-good");
    setTimeout(() => notice?.remove(), 8000);
  }
  fadeGoodNews();
  document.addEventListener("htmx:oobAfterSwap", fadeGoodNews);
})();
