<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="ShopTest" time="0.399" tests="3" errors="0" skipped="1" failures="1">
  <properties>
  </properties>
  <testcase name="passes" classname="ShopTest" time="0.113"/>
  <testcase name="fails" classname="ShopTest" time="0.058">
    <failure message="no" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: no
	at org.junit.jupiter.api.AssertionUtils.fail(AssertionUtils.java:38)
	at org.junit.jupiter.api.Assertions.fail(Assertions.java:138)
	at ShopTest.fails(ShopTest.java:1)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></failure>
  </testcase>
  <testcase name="skipped" classname="ShopTest" time="0.0">
    <skipped message="public void ShopTest.skipped() is @Disabled"/>
  </testcase>
</testsuite>