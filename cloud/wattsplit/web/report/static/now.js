"use strict";
// Keeps the "Now" page up to date from the live stream.

(() => {
  const SHOWN_S = 300;
  const page = document.getElementById("now");
  const { stream, link, colours, alwaysOn, other, timezone, prices, sign } = chartData(page);
  const find = (selector) => page.querySelector(selector);
  const rows = new Map();
  const trace = [[], []];
  let plot;

  function row({ id, name, type, power_w, since }, now) {
    if (!rows.has(id)) rows.set(id, find("template").content.firstElementChild.cloneNode(true));
    const item = rows.get(id);
    const anchor = item.firstElementChild;
    if (id > 0) anchor.href = link + id;
    anchor.style.setProperty("--colour", colours[id] ?? colours[other]);
    item.querySelector("use").setAttribute("href", `#i-${type}`);
    item.querySelector(".name").textContent = name;
    item.querySelector(".amount").textContent = formatPower(power_w);
    item.querySelector("i").style.width = `${(100 * power_w) / (now.power_w || 1)}%`;
    const seconds = (Date.parse(now.time) - Date.parse(since)) / 1000;
    item.querySelector(".detail").textContent = !since ? "" : seconds < 60 ? "just switched on" : `on for ${formatDuration(Math.round(seconds / 60) * 60)}`;
    return item;
  }

  function summary({ time, grid_w, solar_w, battery_w, lower_bound }) {
    const price = prices[Math.floor(Date.parse(time) / 900000)];
    return [
      lower_bound && "at least, since solar or a battery is not measured",
      solar_w > 0 && `solar ${formatPower(solar_w)}`,
      battery_w && `battery ${battery_w > 0 ? "giving" : "taking"} ${formatPower(Math.abs(battery_w))}`,
      grid_w < 0 && `exporting ${formatPower(-grid_w)}`,
      grid_w > 0 && price !== undefined && `${price < 0 ? "earning " : ""}${sign}${Math.abs((grid_w / 1000) * price).toFixed(2)} an hour`,
    ].filter(Boolean).join(" · ");
  }

  function extendTrace({ time, power_w }) {
    const seconds = Date.parse(time) / 1000;
    if (seconds <= trace[0].at(-1)) return;
    trace[0].push(seconds);
    trace[1].push(power_w);
    while (trace[0][1] < seconds - SHOWN_S) for (const values of trace) values.shift();
    const timeOf = (at) => new Date(at * 1000).toLocaleTimeString("en-GB", { timeZone: timezone });
    const options = {
      scales: { x: { time: false, range: (_, first, last) => [Math.max(Math.min(first, last - 30), last - SHOWN_S), last] }, y: fromZero(100) },
      axes: [bottomAxis({ space: 80, incrs: [10, 30, 60, 120], values: (_, ticks) => ticks.map(timeOf) }), powerAxis()],
      series: [{}, { ...areaSeries("#14a99a33", "#14a99a"), width: 2 }],
    };
    plot ??= mount(find(".chart"), options, trace, (i) => ({ title: timeOf(trace[0][i]), rows: [], note: formatPower(trace[1][i]) }));
    plot.setData(trace);
  }

  function showFresh(fresh, why) {
    for (const part of page.querySelectorAll("[data-fresh], [data-stale]")) part.hidden = fresh === "stale" in part.dataset;
    if (why) find("[data-heard]").textContent = why;
  }

  function update(now) {
    showFresh(now.fresh, !now.fresh && plot && "The meter has gone quiet.");
    if (!now.fresh) return;
    find("[data-power]").textContent = `${Math.round(now.power_w).toLocaleString("en-GB")} W`;
    find("[data-summary]").textContent = summary(now);
    const items = [
      ...now.appliances,
      { id: alwaysOn, name: "Always on", type: "always_on", power_w: now.always_on_w },
      { id: other, name: "Everything else", type: "other", power_w: now.other_w },
    ].map((part) => row(part, now));
    const list = find(".parts");
    // Moving a row would take the keyboard's focus from it.
    if (items.length !== list.children.length || items.some((item, i) => item !== list.children[i])) list.replaceChildren(...items);
    extendTrace(now);
  }

  // A hidden tab does not keep the meter streaming.
  let source, retry;
  function listen() {
    source?.close();
    clearTimeout(retry);
    if (document.hidden) return;
    source = new EventSource(stream);
    source.onmessage = ({ data }) => update(JSON.parse(data));
    source.onerror = () => {
      showFresh(false, "The service cannot be reached. Trying again…");
      retry = setTimeout(listen, 5000);
    };
    source.onopen = () => clearTimeout(retry);
  }
  document.addEventListener("visibilitychange", listen);
  listen();
})();
