// Java and its neighbours on the JVM: which files are tests, and how tests are written.
import { has } from '../../system/paths';
import type { Language } from '../language';
import { blocksAfter, withoutLayout } from '../manifests';
import * as gradle from './gradle';
import * as maven from './maven';

const MAVEN_TEST_SETTINGS =
  /<artifactId>maven-(surefire|failsafe)[^]*?<\/plugin>|<(skipTests|maven\.test\.\w+|test\w*Directory|test|groups|excludedGroups)>.*/g;
const GRADLE_TEST_BLOCK = /\b(test(ing)?|(test['"]|Test>?)\)?\(?\)?(\.configureEach)?) *\{/g;

export const java: Language = {
  // Where a project has both, they run the same tests.
  detect: (folder, root) =>
    has(folder, 'pom.xml') ? maven.detect(folder, root) : gradle.detect(folder, root),
  isSetUp: async (folder) => has(folder, 'pom.xml') || gradle.hasRunTests(folder),
  attach: async (launch) => (await gradle.attach(launch)) ?? maven.attach(launch),
  files: {
    code: /\.(java|kts?|scala|groovy)$/i,
    test: /(^|\/)src\/(test|testFixtures|(android|common|jvm|integration)Test)\//i,
    configuration: /(^|\/)(\.mvn\/\w+\.config|mvnw(\.cmd)?|gradlew(\.bat)?|junit-platform\.properties)$/i,
    manifest: /(^|\/)(pom\.xml|(build|settings)\.gradle(\.kts)?)$/i,
  },
  projectFiles: ['pom.xml', ...gradle.GRADLE_FILES],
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
