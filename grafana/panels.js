// The look of the dashboard's two kinds of panel.
import * as common from '@grafana/grafana-foundation-sdk/common'
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard'
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus'
import * as stat from '@grafana/grafana-foundation-sdk/stat'
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries'

/** @typedef {{ title: string, description: string, unit: string }} Heading */

export const datasource = { type: 'prometheus', uid: '${datasource}' }

/**
 * One current figure. It has the first of `colors`, then each later one from the value beside it.
 * @param {Heading & { query: string, colors?: [string, ...[number, string][]] }} panel
 */
export function figure({ title, description, unit, query, colors = ['text'] }) {
  const [base, ...above] = colors
  const steps = [{ value: null, color: base }, ...above.map(([value, color]) => ({ value, color }))]
  return new stat.PanelBuilder()
    .title(title)
    .description(description)
    .unit(unit)
    .datasource(datasource)
    .span(3)
    .height(4)
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps))
    .withTarget(new prometheus.DataqueryBuilder().refId('A').expr(query).instant())
}

/**
 * Lines over time, three graphs to a row. `lines` maps each legend to its query.
 * @param {Heading & { lines: Record<string, string> }} panel
 */
export function graph({ title, description, unit, lines }) {
  const targets = Object.entries(lines).map(([legend, query], index) =>
    new prometheus.DataqueryBuilder().refId('ABCDEFGH'[index]).expr(query).legendFormat(legend).range(),
  )
  return new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .unit(unit)
    .datasource(datasource)
    .span(8)
    .height(8)
    .min(0)
    .fillOpacity(10)
    .showPoints(common.VisibilityMode.Never)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending))
    .targets(targets)
}
