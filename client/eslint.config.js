// Lints every script in the repository. `npm run lint` runs it from the root, where these paths start.
import js from '@eslint/js'
import globals from 'globals'

const browserOnly = ['client/src/**', 'client/demo/**']

export default [
  { ignores: ['**/target/', '.tools/', 'client/types/'] },
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'always', { null: 'ignore' }], 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: browserOnly, languageOptions: { globals: globals.node } },
  { files: ['client/**/*.js'], languageOptions: { globals: globals.browser } },
  {
    // What test/support/page.js leaves on `window` for the functions that tests run in a page.
    files: ['client/test/**/*.js', 'client/scripts/*.js'],
    languageOptions: { globals: { presenced: 'readonly', client: 'readonly', room: 'readonly', seen: 'readonly' } },
  },
]
