// Keeps a click from acting on what a field said a moment ago.
(() => {
  const live = document.getElementById("live");
  if (!live) return;
  const contentOf = (form) => String(new URLSearchParams(new FormData(form)));

  // What was made from a form, such as the review of a call, is set aside while the form says something else.
  for (const form of live.querySelectorAll("form[data-source]")) {
    const original = contentOf(form);
    const compare = () => {
      const edited = contentOf(form) !== original;
      for (const part of live.querySelectorAll("[data-made]")) part.hidden = edited;
      for (const part of live.querySelectorAll("[data-outdated]")) part.hidden = !edited;
    };
    form.addEventListener("input", compare);
  }

  // A form can take along what was typed into another.
  live.addEventListener("formdata", ({ target, formData }) => {
    for (const id of target.dataset.carries?.split(" ") ?? []) formData.set(id, document.getElementById(id)?.value ?? "");
  });

  if (!window.htmx) return;
  // A list's links and buttons carry its filters, so a click on one waits until the list has followed what was typed.
  let filter = null;
  let edits = 0;
  let waiting = null;
  live.addEventListener("input", ({ target }) => {
    if (!target.form?.matches("[hx-get]:not([method=post])")) return;
    filter = target.form;
    edits++;
  });

  live.addEventListener("click", (event) => {
    const control = event.target.closest("main :is(a[href], button):not(tbody *, [type=button])");
    if (!filter?.isConnected || !control || filter.contains(control) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    waiting = control;
    htmx.trigger(filter, "submit");
  }, true);

  // An update replaces a link whose address has changed, and may change the count in it.
  const likeness = (link) => link.pathname + link.textContent.replace(/[\d,]+|s\b/g, "");
  const successorOf = (control) =>
    control.isConnected ? control : [...live.querySelectorAll("main a[href]:not(tbody *)")].find((link) => likeness(link) === likeness(control));

  live.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
    const asked = edits;
    if (requestConfig.elt !== filter) return;
    xhr.addEventListener("error", () => (waiting = null));
    // htmx has swapped the answer in by now.
    xhr.addEventListener("load", () => {
      const control = waiting;
      waiting = null;
      if (asked !== edits || (xhr.status !== 200 && xhr.status !== 422)) return;
      filter = null;
      // A mistake in the search is shown in place of the list, and is not acted on.
      if (control && xhr.status === 200) successorOf(control)?.click();
    });
  });
})();
