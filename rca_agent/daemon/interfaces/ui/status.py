"""The status page: the daemon's health, and what its sources have and lack."""

from functools import partial

from fastapi import APIRouter, Response

from connectors.survey import SourceSurvey, Survey
from rca_agent.daemon.alerts.route import alertmanager_route
from rca_agent.daemon.health.survey_cache import SurveyCache
from rca_agent.daemon.interfaces.ui.pages import Pages
from rca_agent.daemon.service import Service
from rca_agent.details.checks import StoreCheck, check_stores

_JOB_PURPOSES = {
    "refresh": "fetches new samples",
    "learn": "learns the causal graph",
    "analyze": "ranks the causes of incidents",
    "receive": "stores incoming alerts",
    "notify": "prepares notifications",
    "details": "adds logs, traces and other details to answers",
    "cases": "saves the samples of confirmed incidents",
    "poll": "asks Prometheus for firing alerts",
    "watch": "checks the watched series",
    "reload": "reads the settings again",
    "traces": "reads calls from traces",
    "backfill": "fetches samples that were missed",
    "tidy": "deletes old incidents",
}


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    surveys = SurveyCache[Survey](
        lambda survey: any(one.error for one in survey.sources),
        lambda error: Survey((SourceSurvey("Sources", error=error),)),
        keep_seconds=300,
    )
    checks = SurveyCache[list[StoreCheck]](
        lambda found: not all(one.answers for one in found),
        lambda error: [StoreCheck("stores", "logs and traces", False, error)],
        keep_seconds=30,
    )

    @routes.get("/status")
    def status() -> Response:
        status, config, sources = service.status(), service.config, service.investigation.sources
        survey = surveys.get(sources.survey, key=(sources, tuple(status.problems)))
        stores = checks.get(partial(check_stores, config), key=(config.logs, config.traces))
        return pages.render(
            "status.html",
            status=status,
            purposes=_JOB_PURPOSES,
            problems=[],  # this page lists them all, so it needs no banner
            sources=survey and survey.sources,
            stores=stores if config.logs or config.traces else [],
            route=alertmanager_route(service.config.daemon),
        )

    @routes.get("/banner")
    def banner() -> Response:
        return pages.banner(version=next(iter(service.problems()), ""))
