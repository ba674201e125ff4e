// Holds a list's ticks and choices while the list is searched, sorted, paged or refused.
// A ticked row that has left the screen is still sent, so it is shown beside the buttons.
(() => {
  const live = document.getElementById("live");
  if (!live) return;

  const key = `selection ${live.dataset.user} ${location.pathname}`;
  const [{ type: arrival }] = performance.getEntriesByType("navigation");
  // Whoever comes from another page starts afresh.
  const resumes = arrival === "back_forward" || sessionStorage.getItem("page") === key;
  const noteVisit = () => sessionStorage.setItem("page", key);
  const stored = (resumes && JSON.parse(sessionStorage.getItem(key))) || {};
  // By value, the field's name and the row's label.
  const ticks = new Map(stored.ticks);
  // By id, the value of each field such as the scope.
  const choices = stored.choices ?? {};
  // The filters under which "all matching" was ticked. It means nothing under others.
  let allUnder = stored.allUnder;

  const findForm = () => document.querySelector("form[data-selection]");
  const fieldsOf = (form, selector) => [...form.elements].filter((field) => field.matches(selector));
  const choiceSelector = "select, input[id]:not([type=hidden], [data-pick], [name=all])";
  const filtersOf = (form) => fieldsOf(form, "[type=hidden]:not([name=back], [name=sort], [name=page])").map(({ name, value }) => `${name}=${value}`).join("&");
  const number = (count) => count.toLocaleString("en");

  function show() {
    const form = findForm();
    if (!form) return;
    const { all } = form.elements;
    if (allUnder !== filtersOf(form)) allUnder = undefined;
    all.checked = allUnder !== undefined;
    for (const field of fieldsOf(form, choiceSelector).filter(({ id }) => id in choices)) {
      const property = field.type === "checkbox" ? "checked" : "value";
      if (field[property] !== choices[field.id]) field[property] = choices[field.id];
    }
    const boxes = fieldsOf(form, "td > [data-pick]");
    const away = new Map(ticks);
    for (const box of boxes) {
      box.checked = all.checked || ticks.has(box.value);
      away.delete(box.value);
    }
    showAway(form.querySelector("[data-away]"), away);

    const total = Number(all.dataset.count);
    const here = boxes.filter((box) => box.checked).length;
    const pageOnly = !all.checked && here === boxes.length && ticks.size < total;
    for (const toggle of fieldsOf(form, "[data-pick-page]")) {
      Object.assign(toggle, { hidden: false, checked: here === boxes.length, indeterminate: pageOnly || (here > 0 && here < boxes.length) });
    }
    for (const label of form.querySelectorAll("[data-selected]")) {
      if (all.checked) label.textContent = `All ${number(total)} selected`;
      else if (pageOnly) label.textContent = `${number(ticks.size)} selected, not all ${number(total)}`;
      else label.textContent = ticks.size ? `${number(ticks.size)} selected` : label.dataset.selected;
    }
    sessionStorage.setItem(key, JSON.stringify({ ticks: [...ticks], choices, allUnder }));
  }

  function showAway(panel, away) {
    const list = panel.querySelector("div");
    const shown = new Map([...list.querySelectorAll("input")].map((box) => [box.value, box.parentElement]));
    for (const [value, label] of shown) if (!away.has(value)) label.remove();
    for (const [value, [name, text]] of away) {
      if (shown.has(value)) continue;
      const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true, name, value });
      box.dataset.pick = text;
      list.appendChild(Object.assign(document.createElement("label"), { className: "check" })).append(box, text);
    }
    panel.hidden = away.size === 0;
  }

  function tick(box, ticked) {
    if (ticked) ticks.set(box.value, [box.name, box.dataset.pick]);
    else ticks.delete(box.value);
  }

  live.addEventListener("input", ({ target }) => {
    const form = findForm();
    if (!form || target.form !== form) return;
    if (target.name === "all") {
      allUnder = target.checked ? filtersOf(form) : undefined;
      ticks.clear();
    } else if (target.matches("[data-pick], [data-pick-page]")) {
      // Picking rows by hand means those rows, not everything that matches.
      allUnder = undefined;
      for (const box of fieldsOf(form, "[data-pick]")) tick(box, target.matches("[data-pick-page]") && box.closest("td") ? target.checked : box.checked);
    } else {
      choices[target.id] = target.type === "checkbox" ? target.checked : target.value;
    }
    show();
  });

  live.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-away] button")) return;
    for (const box of live.querySelectorAll("[data-away] input")) tick(box, false);
    show();
  });

  // A link can ask for everything that it leads to.
  if (findForm()?.elements.all.defaultChecked && !resumes) allUnder = filtersOf(findForm());
  noteVisit();
  show();
  document.addEventListener("htmx:afterSwap", show);
  addEventListener("pageshow", () => {
    noteVisit();
    show();
  });
})();
