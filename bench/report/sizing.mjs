// What one connection, join and cursor cost on Redis, and what that implies for a million.
import { figure, table } from './format.mjs'
import { SIZING } from './plan.mjs'

const CONNECTIONS = 1e6
const MOVING = CONNECTIONS / 20
const JOINS_A_SECOND = CONNECTIONS / 600

/** Each cost as [the gateways', Redis's]. */
function unitCosts ({ costs }) {
  const idle = costs.of('presenced-redis', SIZING.idle)
  const moving = costs.of('presenced-redis', SIZING.moving)
  const split = (runs, field, per) => [runs.get(field) - runs.get(`redis_${field}`), runs.get(`redis_${field}`)].map(cost => cost / per)
  const movers = moving.get('updates_per_s') / 20
  return {
    kib: [idle.get('gateway_kib_per_connection'), idle.get('redis_kib_per_connection')],
    idleCores: split(idle, 'cpu', idle.get('joined')),
    joinSeconds: split(idle, 'cpu_us_per_join', 1e6),
    cursorCores: split(moving, 'cpu', movers),
  }
}

const row = (label, pair, times) => [label, ...pair.map(cost => figure(cost * times))]

export function units (parts) {
  const { kib, idleCores, joinSeconds, cursorCores } = unitCosts(parts)
  return table(['Measured', 'Gateways', 'Redis'], [
    row('An idle connection, KiB', kib, 1),
    row('An idle connection, CPU µs a second', idleCores, 1e6),
    row('A join, CPU µs', joinSeconds, 1e6),
    row('A moving cursor, CPU µs a second', cursorCores, 1e6),
  ])
}

export function projection (parts) {
  const { kib, idleCores, joinSeconds, cursorCores } = unitCosts(parts)
  const total = [0, 1].map(side => idleCores[side] * CONNECTIONS + joinSeconds[side] * JOINS_A_SECOND + cursorCores[side] * MOVING)
  return table(['Projected, not measured', 'Gateways', 'Redis'], [
    row('Memory, GiB', kib, CONNECTIONS / 2 ** 20),
    row('Cores to hold 1,000,000 connections', idleCores, CONNECTIONS),
    row(`Cores for ${figure(JOINS_A_SECOND)} joins a second`, joinSeconds, JOINS_A_SECOND),
    row(`Cores for ${figure(MOVING)} moving cursors`, cursorCores, MOVING),
    row('Cores in all', total, 1),
    row('Cores to provide, to run at half load (for Redis, shards)', total.map(cores => Math.ceil(2 * cores)), 1),
  ])
}
