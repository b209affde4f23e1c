"""The dashboard, as code. `python grafana/generate.py` rewrites dashboards/pondpool.json."""

from pathlib import Path
from typing import Literal

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

OUTPUT = Path(__file__).parent / "dashboards" / "pondpool.json"
SOURCE = models.DataSourceRef(type_val="prometheus", uid="$datasource")
OURS = 'job="pondpool", instance=~"$instance"'
FAILED = 'outcome=~"timeout|overloaded|unavailable|internal"'


def now(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([OURS, *matchers])}}}"


def rate(metric: str, by: str, *matchers: str) -> str:
    return f"sum by ({by}) (rate({now(metric, *matchers)}[$__rate_interval]))"


def events(metric: str, by: str) -> str:
    return f"sum by ({by}) (increase({now(metric)}[$__rate_interval]))"


def quantile(share: float, histogram: str, by: str, *matchers: str) -> str:
    buckets = rate(f"{histogram}_bucket", f"le, {by}".rstrip(", "), *matchers)
    return f"histogram_quantile({share}, {buckets}) >= 0"  # which drops the NaN of an idle spell


def steps(base: str, *rest: tuple[float, str]) -> dashboard.ThresholdsConfig:
    levels = [models.Threshold(value, colour) for value, colour in [(None, base), *rest]]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(levels)


def figure(
    title: str, about: str, unit: str, query: str, colours: dashboard.ThresholdsConfig
) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
        .unit(unit)
        .no_value("–")
        .thresholds(colours)
        .color_mode(options.BigValueColorMode.BACKGROUND)
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .span(4)
        .height(4)
    )


def chart(
    title: str, unit: str, queries: dict[str, str], span: Literal[8, 12] = 8
) -> timeseries.Panel:
    """`queries` go by their legends."""
    legend = common.VizLegendOptions().show_legend(True)
    panel = (
        timeseries.Panel()
        .title(title)
        .datasource(SOURCE)
        .unit(unit)
        .min(0)
        .fill_opacity(10)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
        .span(span)
        .height(8)
    )
    for letter, (name, query) in zip("ABCDEF", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().expr(query).legend_format(name).ref_id(letter))
    return panel


def health() -> list[stat.Panel]:
    reading = 'tool=~"pond_(search|get_.*)"'
    calls = "pondpool_calls_total"
    return [
        figure(
            "Healthy",
            "Every instance answers scrapes, and every role's workers start.",
            "bool_yes_no",
            f"min({now('up')} or {now('pondpool_role_healthy')})",
            steps("red", (1, "green")),
        ),
        figure(
            "Failed calls",
            "Timeouts, overload and our own errors. A caller's mistakes do not count.",
            "percentunit",
            f"{rate(calls, '', FAILED)} / clamp_min({rate(calls, '')}, 1e-9)",
            steps("green", (0.01, "orange"), (0.05, "red")),
        ),
        figure(
            "Read p99",
            "Search, session and message calls.",
            "s",
            quantile(0.99, "pondpool_call_duration_seconds", "", reading),
            steps("green", (0.25, "orange"), (1, "red")),
        ),
        figure(
            "Restarts",
            "Workers lost or replaced in the time shown.",
            "none",
            f"round(sum(increase({now('pondpool_worker_restarts_total')}[$__range])))",
            steps("green", (1, "orange"), (6, "red")),
        ),
        figure(
            "Since sync",
            "Of the source that was synced longest ago.",
            "s",
            f"time() - min({now('pondpool_last_sync_timestamp_seconds')})",
            steps("green", (900, "orange"), (3600, "red")),
        ),
        figure(
            "Since backup",
            "A dash means that there has been none.",
            "s",
            f"time() - max({now('pondpool_last_backup_timestamp_seconds')})",
            steps("green", (8 * 86_400, "orange")),
        ),
    ]


def latency() -> list[timeseries.Panel]:
    duration, wait = "pondpool_call_duration_seconds", "pondpool_queue_wait_seconds"
    return [
        chart("Calls by tool", "reqps", {"{{tool}}": rate("pondpool_calls_total", "tool")}),
        chart(
            "Calls by outcome", "reqps", {"{{outcome}}": rate("pondpool_calls_total", "outcome")}
        ),
        chart(
            "Time to answer",
            "s",
            {
                "{{tool}} p50": quantile(0.5, duration, "tool"),
                "{{tool}} p99": quantile(0.99, duration, "tool"),
            },
        ),
        chart(
            "Queue wait, p99", "s", {"{{tool}}": quantile(0.99, wait, "tool", 'tool=~"pond_.*"')}
        ),
        chart(
            "Queue depth", "none", {"{{role}}": f"sum by (role) ({now('pondpool_queued_calls')})"}
        ),
        chart(
            "Cut, masked and refused",
            "ops",
            {
                "answers cut": rate("pondpool_truncated_answers_total", ""),
                "secrets masked": rate("pondpool_redactions_total", ""),
                "requests refused": rate("pondpool_refused_requests_total", ""),
            },
        ),
    ]


def memory() -> list[timeseries.Panel]:
    workers = now("pondpool_worker_resident_memory_bytes")
    rss = {
        "service": f"sum({now('process_resident_memory_bytes')})",
        "{{role}} {{slot}}": f"sum by (role, slot) ({workers})",
    }
    cpu = {
        "service": rate("process_cpu_seconds_total", ""),
        "{{role}}": rate("pondpool_worker_cpu_seconds_total", "role"),
    }
    return [chart("Resident memory", "bytes", rss, 12), chart("CPU", "percentunit", cpu, 12)]


def respawns() -> list[timeseries.Panel]:
    states = f"sum by (role, state) ({now('pondpool_workers')}) > 0"
    losses = {
        "{{reason}}": events("pondpool_worker_restarts_total", "reason"),
        "failed starts": events("pondpool_worker_dial_failures_total", ""),
        "calls replayed": events("pondpool_call_replays_total", ""),
    }
    return [
        chart("Workers", "none", {"{{role}} {{state}}": states}),
        chart("Restarts", "none", losses),
        chart(
            "Respawn time, p50",
            "s",
            {"{{role}}": quantile(0.5, "pondpool_worker_respawn_seconds", "role")},
        ),
    ]


def freshness() -> list[timeseries.Panel]:
    age = f"time() - min by (source) ({now('pondpool_last_sync_timestamp_seconds')})"
    behind = {
        "{{source}} records skipped": f"max by (source) ({now('pondpool_skipped_records_total')})",
        "source problems": f"max({now('pondpool_source_problems')})",
        "messages to embed": f"max({now('pondpool_embedding_backlog_messages')}) or vector(0)",
    }
    blocked = f"max({now('pondpool_sync_blocked')})"
    imported = rate("pondpool_imported_messages_total", "")
    return [
        chart("Time since sync", "s", {"{{source}}": age}),
        chart("Blocked by another process", "bool_yes_no", {"imports": blocked}),
        chart("Messages imported", "ops", {"messages": imported}),
        chart("Archive size", "bytes", {"disk": f"max({now('pondpool_archive_size_bytes')})"}, 12),
        chart("Left behind", "short", behind, 12),
    ]


def render() -> str:
    instances = (
        dashboard.QueryVariable("instance")
        .datasource(SOURCE)
        .query('label_values(up{job="pondpool"}, instance)')
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
    )
    board = (
        dashboard.Dashboard("pondpool")
        .uid("pondpool")
        .refresh("30s")
        .time("now-6h", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(instances)
    )
    for row in (health, latency, memory, respawns, freshness):
        board.with_row(dashboard.Row(row.__name__.capitalize()))
        for panel in row():
            board.with_panel(panel)
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(render())
