# Gives Autoscalers the series that kube-state-metrics gives HPAs, so that alerts and dashboards made for HPAs go on
# working. They have that exporter's job, because those alerts select on it. See docs/monitoring.md.
#
# Each rule takes a maximum, so that an Autoscaler counts once while two of the operator's replicas report it.
groups:
  - name: trimtab-hpa
    rules:
      # 1 for each Autoscaler that has taken an HPA's place. A shadow has not, nor has one that waits for a rival or
      # shares its name with a real HPA. The rules below need this one, so it must stay first.
      - record: trimtab:hpa_stand_in
        expr: |
          max by (cluster, namespace, autoscaler, horizontalpodautoscaler) (
            label_replace(trimtab_autoscaler_info{mode="Active"}, "horizontalpodautoscaler", "$1", "autoscaler", "(.+)")
          )
          unless on (cluster, namespace, autoscaler) trimtab_autoscaler_condition{reason="ConflictingAutoscaler"}
          unless on (cluster, namespace, horizontalpodautoscaler)
            kube_horizontalpodautoscaler_spec_max_replicas{origin!="trimtab"}
      - record: kube_horizontalpodautoscaler_info
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler,
                  scaletargetref_api_version, scaletargetref_kind, scaletargetref_name) (
            label_replace(label_replace(label_replace(trimtab_autoscaler_info,
              "scaletargetref_api_version", "apps/v1", "target_group", "apps"),
              "scaletargetref_kind", "$1", "target_kind", "(.+)"),
              "scaletargetref_name", "$1", "target_name", "(.+)")
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_labels
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_info
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_metadata_generation
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_generation
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_spec_min_replicas
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_min_replicas
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_spec_max_replicas
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_max_replicas
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_status_current_replicas
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_current_replicas
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_status_desired_replicas
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            trimtab_autoscaler_desired_replicas
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      # The position stays, or two metrics of one name would become one series.
      - record: kube_horizontalpodautoscaler_spec_target_metric
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler,
                  metric_name, metric_target_type, metric_position, container) (
            label_replace(trimtab_autoscaler_metric_target, "container", "$1", "metric_container", "(.*)")
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_status_target_metric
        labels: {job: kube-state-metrics, origin: trimtab}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler,
                  metric_name, metric_target_type, metric_position, container) (
            label_replace(trimtab_autoscaler_metric_reading, "container", "$1", "metric_container", "(.*)")
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      # Each condition has three series, of which the one for its present status is 1 and the others are 0.
      - record: kube_horizontalpodautoscaler_status_condition
        labels: {job: kube-state-metrics, origin: trimtab, status: "true"}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler, condition) (
            (
              trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited", status="True"}
              or 0 * trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited"}
            )
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_status_condition
        labels: {job: kube-state-metrics, origin: trimtab, status: "false"}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler, condition) (
            (
              trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited", status="False"}
              or 0 * trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited"}
            )
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
      - record: kube_horizontalpodautoscaler_status_condition
        labels: {job: kube-state-metrics, origin: trimtab, status: "unknown"}
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler, condition) (
            (
              trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited", status="Unknown"}
              or 0 * trimtab_autoscaler_condition{condition=~"AbleToScale|ScalingActive|ScalingLimited"}
            )
            * on (cluster, namespace, autoscaler) group_left (horizontalpodautoscaler) trimtab:hpa_stand_in
          )
