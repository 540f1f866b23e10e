// The server draws the map, and its links and form work alone. This adds pan and zoom, and changes the view in place.
(() => {
  const root = document.getElementById("map");
  const form = document.getElementById("map-ask");
  const slider = document.getElementById("map-slider");
  const dayField = document.getElementById("map-day");
  const picture = () => document.getElementById("map-picture");
  const DAY = 86_400_000;
  // Scales: names are easy to read, can just be read, and give way to the teams' names. The last is the largest.
  const EASY = 0.85;
  const LEGIBLE = 0.55;
  const FAR = 0.35;
  const CLOSEST = 3;

  // Pan and zoom. The view is the point of the drawing that lies in the middle, and the pixels to one of its units.
  let view = null;
  let isFitted = true;

  function fitted() {
    const { clientWidth, clientHeight, dataset: { width, height } } = picture();
    return { x: width / 2, y: height / 2, scale: Math.min(1.2, clientWidth / width, clientHeight / height) };
  }

  function look(wanted = view) {
    const svg = picture();
    const within = (value, most) => Math.max(0, Math.min(value, most));
    view = { x: within(wanted.x, svg.dataset.width), y: within(wanted.y, svg.dataset.height), scale: wanted.scale };
    const [width, height] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
    svg.classList.toggle("far", view.scale < FAR);
  }

  function fit() {
    look(fitted());
    isFitted = true;
  }

  function pan(right, down) {
    look({ ...view, x: view.x + right / view.scale, y: view.y + down / view.scale });
    isFitted = false;
  }

  function fromMiddle({ x, y, width = 0, height = 0 }) {
    const frame = picture().getBoundingClientRect();
    return [x + width / 2 - frame.x - frame.width / 2, y + height / 2 - frame.y - frame.height / 2];
  }

  function zoom(factor, around) {
    const [right, down] = around ? fromMiddle(around) : [0, 0];
    const scale = Math.max(fitted().scale / 2, Math.min(view.scale * factor, CLOSEST));
    const gained = 1 / view.scale - 1 / scale;
    look({ x: view.x + right * gained, y: view.y + down * gained, scale });
    isFitted = false;
  }

  // In the middle, and large enough to read unless it would then not fit.
  function reveal(element) {
    const box = element.getBoundingClientRect();
    pan(...fromMiddle(box));
    const room = 0.9 * Math.min(picture().clientWidth / box.width, picture().clientHeight / box.height);
    zoom(Math.min(Math.max(1, EASY / view.scale), room));
  }

  function isInSight(element) {
    const [box, frame] = [element, picture()].map((one) => one.getBoundingClientRect());
    return box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
  }

  function begin() {
    if (!picture()) return;
    fit();
    const start = picture().querySelector(".subject") ?? (picture().clientWidth < 600 && picture().querySelector(".node.failing, .node"));
    if (start && view.scale < LEGIBLE) reveal(start);
  }

  const moves = {
    ArrowLeft: () => pan(-80, 0),
    ArrowRight: () => pan(80, 0),
    ArrowUp: () => pan(0, -80),
    ArrowDown: () => pan(0, 80),
    "+": () => zoom(1.3),
    "=": () => zoom(1.3),
    "-": () => zoom(1 / 1.3),
    0: fit,
  };
  const inPicture = (event) => event.target.closest("#map-picture");

  root.addEventListener("keydown", (event) => {
    if (!inPicture(event) || !moves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moves[event.key]();
  });

  // Until the map has been clicked, the wheel scrolls the page past it. A pinch on a touchpad arrives with Ctrl.
  root.addEventListener("wheel", (event) => {
    if (!inPicture(event) || !(event.ctrlKey || event.metaKey || picture().contains(document.activeElement))) return;
    event.preventDefault();
    zoom(Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 250), { x: event.clientX, y: event.clientY });
  }, { passive: false });

  const pointers = new Map();
  let travelled = 0;
  const wasDragged = () => travelled > 5;

  root.addEventListener("pointerdown", (event) => {
    if (!pointers.size) travelled = 0;
    if (inPicture(event) && event.button === 0) pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  });

  addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !picture()) return;
    const now = { x: event.clientX, y: event.clientY };
    const other = [...pointers.values()].find((one) => one !== before);
    const apart = (one, two) => Math.hypot(one.x - two.x, one.y - two.y);
    pointers.set(event.pointerId, now);
    travelled += apart(before, now);
    if (!wasDragged()) return;
    picture().classList.add("dragged");
    if (other) zoom(apart(now, other) / (apart(before, other) || 1), other);
    else pan(before.x - now.x, before.y - now.y);
  });

  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => {
    pointers.delete(event.pointerId);
    picture()?.classList.remove("dragged");
  });
  root.addEventListener("dragstart", (event) => inPicture(event) && event.preventDefault());
  addEventListener("resize", () => picture() && (isFitted ? fit() : look()));

  // Pointing at a card or a line fades all that it is not joined to.
  function trace(target) {
    const svg = picture();
    if (!svg) return;
    for (const lit of svg.querySelectorAll(".lit")) lit.classList.remove("lit");
    const from = target?.closest?.(".node, .line");
    svg.classList.toggle("tracing", Boolean(from));
    if (!from) return;
    from.classList.add("lit");
    const { card } = from.dataset;
    for (const line of card ? svg.querySelectorAll(`[data-from="${card}"], [data-to="${card}"]`) : [from]) {
      const ends = svg.querySelectorAll(`[data-card="${line.dataset.from}"], [data-card="${line.dataset.to}"]`);
      for (const part of [line, ...ends]) part.classList.add("lit");
    }
  }

  root.addEventListener("pointerover", (event) => pointers.size || trace(event.target));
  root.addEventListener("pointerleave", () => trace(null));
  root.addEventListener("focusout", () => trace(null));
  root.addEventListener("focusin", (event) => {
    if (!inPicture(event) || event.target === picture() || !event.target.matches(":focus-visible")) return;
    trace(event.target);
    if (!isInSight(event.target) || view.scale < LEGIBLE) reveal(event.target);
  });

  // Changing the view. One request is under way at a time, and of those that wait only the last is made.
  let address = new URL(location);
  let waiting = null;

  async function go(url, options = {}) {
    address = new URL(url, location);
    waiting = { url: address, ...options };
    if (root.ariaBusy) return;
    root.ariaBusy = "true";
    while (waiting) {
      const step = waiting;
      waiting = null;
      const page = await fetch(step.url).then((answer) => answer.text()).then((text) => new DOMParser().parseFromString(text, "text/html"), () => null);
      // Signed out, refused or unreachable: the browser shows why.
      if (!page?.getElementById("map")) return location.assign(step.url);
      show(page, step);
    }
    root.ariaBusy = null;
  }

  function show(page, { url, history: record = "pushState", keepsView, toggled }) {
    const focused = document.activeElement;
    const hadFocus = root.contains(focused);
    if (!waiting && record !== "replaceState") syncControls(page);
    for (const part of page.querySelectorAll("[data-part]")) {
      const old = document.getElementById(part.id);
      // A list that is being typed in stays, or its letters so far would be lost.
      if (!old || (focused.matches("select") && old.contains(focused))) continue;
      if (old.id === "map-stage" || old.innerHTML !== part.innerHTML) old.replaceChildren(...part.childNodes);
    }
    // Safari refuses more than a few changes of address a second, which a dragged slider can reach.
    try { if (record) history[record](null, "", url); } catch {}
    if (picture()) {
      const byHandle = (name) => toggled && picture().querySelector(`[data-${name}="${CSS.escape(toggled)}"]`);
      if (keepsView && view && !isFitted) look();
      else begin();
      const sought = byHandle("frame") || picture().querySelector(".match");
      if (sought && (!isInSight(sought) || view.scale < (toggled ? EASY : LEGIBLE))) reveal(sought);
    }
    if (hadFocus && !focused.isConnected) {
      const same = root.querySelector(`[data-handle="${CSS.escape(focused.dataset.handle ?? "")}"]`);
      (same ?? picture())?.focus({ preventScroll: true });
    }
  }

  const dayAt = (days) => new Date(Date.parse(root.dataset.first) + days * DAY).toISOString().slice(0, 10);

  function setDay(day) {
    if (dayField.value !== day) dayField.value = day;
    slider.value = (Date.parse(day) - Date.parse(root.dataset.first)) / DAY;
    slider.ariaValueText = new Date(day).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
  }

  function syncControls(page) {
    for (const field of form.querySelectorAll("select, [name=q]")) field.value = page.querySelector(`[name=${field.name}]`)?.value ?? "";
    if (slider) setDay(page.getElementById("map-day")?.value ?? root.dataset.today);
  }

  function changed(changes, only) {
    const url = new URL(address);
    for (const name of [...url.searchParams.keys()]) if (name === "page" || (only && !only.includes(name))) url.searchParams.delete(name);
    for (const [name, value] of Object.entries(changes)) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
    return url;
  }

  root.addEventListener("click", (event) => {
    if (event.detail && wasDragged() && inPicture(event)) return event.preventDefault();
    const button = event.target.closest("[data-zoom]");
    if (button) return moves[button.dataset.zoom]();
    const link = event.target.closest("[data-stay], [aria-label=Pages] a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    const { handle = "" } = link.dataset;
    go(link.getAttribute("href"), { keepsView: !link.matches("[data-stay]"), toggled: handle.startsWith("fold/") && handle });
    if (link.matches("[data-rise]")) root.scrollIntoView();
    if (!link.matches("[data-stay]")) document.getElementById("map-table").scrollIntoView();
  });

  const quietly = { history: "replaceState", keepsView: true };

  root.addEventListener("input", ({ target }) => {
    if (target.name === "q") return go(changed({ q: target.value }), quietly);
    const day = target === slider ? dayAt(slider.value) : target === dayField && dayField.value;
    // A year that is still being typed is no day yet.
    if (!day || !/^[1-9]\d{3}-/.test(day)) return;
    setDay(day);
    go(changed({ on: day < root.dataset.today ? day : "", asOf: "" }), quietly);
  });

  form.addEventListener("change", ({ target }) => {
    if (target.name === "contract") go(changed({ contract: target.value }, ["on", "asOf"]));
    if (target.name === "column") go(changed({ column: target.value }));
  });

  // Enter in the search box leads to the first match, once the answer to what was typed is in.
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (document.activeElement !== form.elements.q) return;
    while (root.ariaBusy) await new Promise((resume) => setTimeout(resume, 30));
    root.querySelector(".map-matches a")?.click();
  });

  // A jump within the page, such as to the table, is no other view.
  addEventListener("popstate", () => location.search === address.search || go(location.href, { history: null }));

  root.classList.add("scripted");
  if (slider) slider.hidden = false;
  begin();
})();
