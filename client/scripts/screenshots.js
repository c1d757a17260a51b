// Photographs every page of the demo, light and dark, on a desktop and a phone, into screenshots/.

import { setTimeout as sleep } from 'node:timers/promises'
import { launchBrowser } from '../test/support/browser.js'
import { startServer } from '../test/support/server.js'

const server = await startServer()
const browser = await launchBrowser()

for (const [size, viewport] of Object.entries({ desktop: { width: 1280, height: 720 }, phone: { width: 375, height: 720 } })) {
  const page = await browser.newPage({ viewport, isMobile: size === 'phone' })
  for (const name of ['board', 'document', 'tickets']) {
    await page.goto(`${server.url}/#${name}`)
    await page.click('#invite')
    await sleep(3000)
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme })
      await page.screenshot({ path: `screenshots/${name}-${size}-${colorScheme}.png` })
    }
    await page.click('#dismiss')
  }
  await page.close()
}

await browser.close()
await server.stop()
