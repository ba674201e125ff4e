// Keeps what was typed when the session or the connection ends. It stays in this
// page's memory, is stored nowhere, and is sent only when the user sends it.
(() => {
  const live = document.getElementById("live");
  if (!live) return;
  const { body } = document;
  const { base } = body.dataset;
  const { user } = live.dataset;
  const answerMs = 15_000;
  const unsent = document.getElementById("unsent");

  // A page that answers a form holds what was typed into that form.
  let hasInput = live.hasAttribute("data-answer");
  live.addEventListener("input", () => (hasInput = true));

  // Resolves to the name of the signed-in user, or null. Rejects if the server cannot say.
  async function signedInUser() {
    const reply = await fetch(`${base}/api/auth/me`, { signal: AbortSignal.timeout(answerMs) });
    if (reply.status === 401) return null;
    if (!reply.ok) throw new Error(`status ${reply.status}`);
    return (await reply.json()).username;
  }

  // While a form is on its way, live updates wait and a second click does nothing.
  let sendingTimer = null;
  function setSending(sending) {
    clearTimeout(sendingTimer);
    body.toggleAttribute("data-sending", sending);
    // The user may stop the browser's request, and no event says so.
    if (sending) sendingTimer = setTimeout(setSending, answerMs, false);
  }
  addEventListener("pageshow", ({ persisted }) => persisted && setSending(false));

  // A confirmation must not overtake a change that was asked for in place, such as leaving a minion out.
  let changesInFlight = 0;
  live.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
    if (requestConfig.verb !== "post" || requestConfig.elt.matches("[data-preview]")) return;
    const count = (more) => body.toggleAttribute("data-changing", (changesInFlight += more) > 0);
    count(1);
    xhr.addEventListener("loadend", () => count(-1));
  });

  // A form is posted only once the server has shown that it is there and knows the user.
  let cleared = false;
  live.addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    // A form that htmx sends leaves the page, and so what was typed, in place.
    if (cleared || event.defaultPrevented || (submitter?.getAttribute("formmethod") ?? form.getAttribute("method")) !== "post") return;
    if (form.matches("[data-signs-out]")) return setSending(true);
    event.preventDefault();
    if (body.hasAttribute("data-sending") || changesInFlight > 0) return;
    setSending(true);
    hasInput = true;
    const current = await signedInUser().catch(() => undefined);
    unsent.hidden = Boolean(current);
    if (current && changesInFlight === 0 && form.isConnected && (submitter?.formNoValidate || form.reportValidity())) {
      setSending(true);
      cleared = true;
      form.requestSubmit(submitter);
      cleared = false;
      return;
    }
    setSending(false);
    unsent.querySelector("span").textContent = current === null ? "Your session had ended." : "Saltern is not answering.";
    if (current === null) askToSignIn();
  });

  // Signing out or changing a password ends the cookie before the browser has the form's answer.
  document.addEventListener("saltern:ended", () => body.hasAttribute("data-sending") || askToSignIn());

  // The page, while the sign-in form stands in its place.
  let shelved = null;

  function askToSignIn() {
    if (shelved) return;
    shelved = { nodes: [...body.childNodes], focused: document.activeElement, top: scrollY };
    body.replaceChildren();
    const next = location.pathname.slice(base.length) + location.search;
    const address = `${base}/login?${new URLSearchParams({ ended: hasInput ? "kept" : "yes", next })}`;
    if (hasInput) showSignIn(address);
    else location.replace(address);
  }

  async function showSignIn(address, request) {
    try {
      const reply = await fetch(address, { ...request, redirect: "manual", signal: AbortSignal.timeout(answerMs) });
      // The sign-in page redirects whoever is signed in.
      if (reply.type === "opaqueredirect") return await resume();
      const main = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main:has(form, .button)");
      // Single sign-on leaves the site, so it gets a tab of its own.
      for (const link of main.querySelectorAll("a")) link.target = "_blank";
      if (!shelved) return;
      body.replaceChildren(main);
      main.querySelector("[autofocus]")?.focus();
      main.addEventListener("submit", (event) => {
        event.preventDefault();
        showSignIn(event.target.action, { method: "POST", body: new URLSearchParams(new FormData(event.target)) });
      });
    } catch {
      const notice = Object.assign(document.createElement("main"), { className: "solo", role: "alert" });
      notice.textContent = "Your session has ended, and Saltern is not answering. Keep this tab open: it holds what you typed.";
      if (shelved) body.replaceChildren(notice);
      setTimeout(() => shelved && showSignIn(`${base}/login?ended=kept`), 5000);
    }
  }

  async function resume() {
    const current = await signedInUser();
    if (!current || !shelved) return;
    // Somebody else must see nothing of this page, and a temporary password has to be replaced first.
    const page = await fetch(location.href, { method: "HEAD", redirect: "manual" });
    if (current !== user || page.type === "opaqueredirect") return location.reload();
    if (!shelved) return;
    const { nodes, focused, top } = shelved;
    shelved = null;
    body.replaceChildren(...nodes);
    focused?.focus({ preventScroll: true });
    scrollTo(0, top);
    document.dispatchEvent(new Event("saltern:resumed"));
  }
  // The user may have signed in on another tab. If the server cannot say, the form stays.
  document.addEventListener("visibilitychange", () => shelved && !document.hidden && resume().catch(() => {}));
})();
