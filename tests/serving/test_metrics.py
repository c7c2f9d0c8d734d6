from prometheus_client.parser import text_string_to_metric_families

from stream_app.serving.metrics import MAX_REASONS


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples
    }


def test_a_scrape_has_the_workers_figures_and_the_models(client, station):
    station.metrics.lag.set(12)
    station.metrics.reject("not JSON", 3)
    station.metrics.observe_freshness(0.75)
    station.metrics.observe_freshness(-5)  # a broker's clock may be ahead of ours
    client.get("/v1/trending")
    client.get("/v1/trending", k=0)
    figures, stats = scrape(client), station.engine.stats()
    expected = {
        ("cowatch_ready",): 1,
        ("cowatch_lag_events",): 12,
        ("cowatch_rejected_events_total", "not JSON"): 3,
        ("cowatch_freshness_seconds_sum",): 0.75,
        ("cowatch_publishers",): 2,
        ("cowatch_videos",): stats.videos,
        ("cowatch_hits_total",): stats.hits,
        ("cowatch_evicted_videos_total",): stats.evicted_videos,
        ("cowatch_http_requests_total", "/v1/trending", "200"): 1,
        ("cowatch_http_requests_total", "/v1/trending", "400"): 1,
        ("cowatch_http_request_seconds_count", "/v1/trending"): 2,
    }
    assert {name: figures[name] for name in expected} == expected
    station.unready = "restoring"
    assert scrape(client)["cowatch_ready",] == 0


def test_a_snapshot_ages_until_the_next(client, station, monkeypatch):
    for now, saved, age in (100.0, True, 0), (160.0, False, 60), (170.0, True, 0):
        monkeypatch.setattr("stream_app.serving.metrics.time.time", lambda now=now: now)
        if saved:
            station.metrics.snapshot_saved()
        assert station.metrics.registry.get_sample_value("cowatch_snapshot_age_seconds") == age


def test_no_input_adds_labels_without_end(client, station):
    def provoke(numbers):
        for number in numbers:
            station.metrics.reject(f"reason {number}")
            client.get(f"/path-{number}")
            client.get("/v1/trending", publisher=f"publisher-{number}")
        scrape(client)
        return set(scrape(client))

    assert provoke(range(MAX_REASONS + 1)) == provoke(range(100, 110))
