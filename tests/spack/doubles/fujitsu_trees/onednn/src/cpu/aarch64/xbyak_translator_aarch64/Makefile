lib/libxbyak_translator_aarch64.a: translator/impl.cpp
	mkdir -p lib
	$(CXX) -fPIC -Itranslator/third_party/build_xed_aarch64/kits/xed/include -c $<
	ar r $@ impl.o
