// A worker that runs as many simulated people as it is told to, each on all three pages.

import { createClient } from '../client/index.js'
import { scenes, simulatePerson } from './simulate.js'

const url = new URL('..', location.href).href
const people = []

onmessage = ({ data: count }) => {
  while (people.length > count) people.pop()()
  while (people.length < count) people.push(simulatePerson(createClient({ url }), Object.values(scenes), people.length))
}
