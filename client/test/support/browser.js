import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'

export function findChromium() {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) =>
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)),
  )
  const found = process.env.CHROMIUM ?? candidates.find(existsSync)
  if (!found) throw new Error('Chromium is not on PATH. Install it, or set CHROMIUM to its path.')
  return found
}

export const launchBrowser = () => chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu'] })
