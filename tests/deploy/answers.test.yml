rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

# Everything is usual for two hours, and each case then changes.
tests:
  - name: a shift in the labels
    interval: 1m
    input_series:
      # A roll-out to a version that calls everything a cat.
      - {series: 'foveate_predictions_total{model="rolled", version="1", label="cat"}', values: 0+30x120 3600x40}
      - {series: 'foveate_predictions_total{model="rolled", version="1", label="dog"}', values: 0+70x120 8400x40}
      - {series: 'foveate_predictions_total{model="rolled", version="2", label="cat"}', values: _x120 0+100x40}
      # A canary, with a label that was never given before.
      - {series: 'foveate_predictions_total{model="tried", version="1", label="cat"}', values: 0+900x160}
      - {series: 'foveate_predictions_total{model="tried", version="2", label="owl"}', values: _x120 0+100x40}
      # A roll-out that changes little, on two instances.
      - {series: 'foveate_predictions_total{model="well", version="1", label="cat"}', values: 0+50x120 6000x40}
      - {series: 'foveate_predictions_total{model="well", version="1", label="dog"}', values: 0+50x120 6000x40}
      - {series: 'foveate_predictions_total{model="well", version="2", label="cat", instance="a"}', values: _x120 0+60x40}
      - {series: 'foveate_predictions_total{model="well", version="2", label="dog", instance="b"}', values: _x120 0+40x40}
      # Too few answers to judge, and a model with no past.
      - {series: 'foveate_predictions_total{model="quiet", version="1", label="cat"}', values: 0+50x120 6000x40}
      - {series: 'foveate_predictions_total{model="quiet", version="2", label="dog"}', values: _x120 0+5x40}
      - {series: 'foveate_predictions_total{model="new", version="1", label="cat"}', values: _x120 0+100x40}
    promql_expr_test:
      - expr: group by (alertname, model, version) (last_over_time(ALERTS{alertstate="firing", alertname!="FoveateDown"}[3h]))
        eval_time: 160m
        exp_samples:
          - {labels: '{alertname="FoveateLabelShift", model="rolled", version="2"}', value: 1}
          - {labels: '{alertname="FoveateLabelShift", model="tried", version="2"}', value: 1}

  - name: a fall in the scores
    interval: 1m
    input_series:
      - {series: 'foveate_best_score_count{model="unsure", version="1"}', values: 0+100x160}
      - {series: 'foveate_best_score_sum{model="unsure", version="1"}', values: 0+90x120 10830+30x39}
      - {series: 'foveate_best_score_count{model="tried", version="1"}', values: 0+900x160}
      - {series: 'foveate_best_score_sum{model="tried", version="1"}', values: 0+810x160}
      - {series: 'foveate_best_score_count{model="tried", version="2"}', values: _x120 0+100x40}
      - {series: 'foveate_best_score_sum{model="tried", version="2"}', values: _x120 0+60x40}
      - {series: 'foveate_best_score_count{model="always low", version="1"}', values: 0+100x160}
      - {series: 'foveate_best_score_sum{model="always low", version="1"}', values: 0+20x120 2418+18x39}
      - {series: 'foveate_best_score_count{model="quiet", version="1"}', values: 0+10x160}
      - {series: 'foveate_best_score_sum{model="quiet", version="1"}', values: 0+9x120 1081+1x39}
    promql_expr_test:
      - expr: group by (alertname, model, version) (last_over_time(ALERTS{alertstate="firing", alertname!="FoveateDown"}[3h]))
        eval_time: 160m
        exp_samples:
          - {labels: '{alertname="FoveateScoreFall", model="unsure", version="1"}', value: 1}
          - {labels: '{alertname="FoveateScoreFall", model="tried", version="2"}', value: 1}

  - name: a failing trial, for as long as it lasts
    interval: 1m
    input_series:
      - {series: 'foveate_trial_percent{model="worse", version="2", kind="shadow"}', values: 10x19 0x10}
      - {series: 'foveate_shadow_comparisons_total{model="worse", version="2", agrees="false"}', values: 0+50x20}
      - {series: 'foveate_trial_percent{model="alike", version="2", kind="shadow"}', values: 10x30}
      - {series: 'foveate_shadow_comparisons_total{model="alike", version="2", agrees="false"}', values: 0+2x30}
      - {series: 'foveate_shadow_comparisons_total{model="alike", version="2", agrees="true"}', values: 0+48x30}
      - {series: 'foveate_model_requests_total{model="alike", version="2", status="500"}', values: 0+1x30}
      - {series: 'foveate_trial_percent{model="quiet", version="2", kind="shadow"}', values: 10x30}
      - {series: 'foveate_shadow_comparisons_total{model="quiet", version="2", agrees="false"}', values: 0+1x30}
      - {series: 'foveate_trial_percent{model="broken", version="2", kind="canary"}', values: 10x19 0x10}
      - {series: 'foveate_model_requests_total{model="broken", version="1", status="200"}', values: 0+900x30}
      - {series: 'foveate_model_requests_total{model="broken", version="2", status="200"}', values: 0+80x20}
      - {series: 'foveate_model_requests_total{model="broken", version="2", status="504"}', values: 0+20x20}
      - {series: 'foveate_trial_percent{model="bad uploads", version="2", kind="canary"}', values: 10x30}
      - {series: 'foveate_model_requests_total{model="bad uploads", version="2", status="415"}', values: 0+90x30}
    promql_expr_test:
      - expr: group by (alertname, model, version) (last_over_time(ALERTS{alertstate="firing", alertname!="FoveateDown"}[1h]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FoveateTrialDisagrees", model="worse", version="2"}', value: 1}
          - {labels: '{alertname="FoveateTrialErrors", model="broken", version="2"}', value: 1}
      - expr: ALERTS{alertname!="FoveateDown"}
        eval_time: 21m
        exp_samples: []
