// Java and its neighbours on the JVM: which files are tests, and how tests are written.
import type { Language } from '../language';
import { blocksAfter, withoutLayout } from '../manifests';
import { attach, detect } from './maven';

const MAVEN_TEST_SETTINGS =
  /<artifactId>maven-(surefire|failsafe)[^]*?<\/plugin>|<(skipTests|maven\.test\.\w+|test\w*Directory|test|groups|excludedGroups)>.*/g;
const GRADLE_TEST_BLOCK = /\b(test|Test>?\)?(\.configureEach)?) *\{/g;

export const java: Language = {
  detect,
  attach,
  files: {
    code: /\.(java|kts?|scala|groovy)$/i,
    test: /(^|\/)src\/test\//i,
    configuration: /(^|\/)(\.mvn\/\w+\.config|mvnw(\.cmd)?)$/i,
    manifest: /(^|\/)(pom\.xml|build\.gradle(\.kts)?)$/i,
  },
  projectFiles: ['pom.xml'],
  testSettingsIn: (name, text) =>
    /xml$/i.test(name)
      ? withoutLayout(text.match(MAVEN_TEST_SETTINGS))
      : blocksAfter(GRADLE_TEST_BLOCK, text),
  syntax: {
    parserFor: (name) =>
      /\.java$/i.test(name) ? import('@lezer/java').then(({ parser }) => parser) : undefined,
    imports: /^(import|package) /,
    definition: /^[ \t]*(?:(?:class|enum|interface) +(\w+)|(?:@\w+ )*[\w<>[\], ]+ (\w+) *[(=;{])/m,
    assertion: /(^|\.)(assert|verify)/,
    failure: /^(\w+\.)?fail\b/,
    isHook: (name, statement, isInGroup) =>
      /^\s*@(.*@)?(Before|After|Rule)/.test(statement) ||
      /^(setUp|tearDown)/.test(name) ||
      (isInGroup && /^(run|fail|assert(Equal|True|False|Not)\w*)$/.test(name)),
    listNodes: /^ArrayInitializer$/,
  },
  signs: { holdsTests: [/@Test/], skipsOnCondition: [/\bassume\w+\(\s*.*/] },
};
